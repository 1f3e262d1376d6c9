package dev.chai.provider;

import dev.chai.model.ModelOptions;
import dev.chai.model.ToolChoice;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.node.ObjectNode;

/**
 * A request apart from its tools and messages. Equal settings are encoded once.
 *
 * @param toolChoice null when there are no tools
 * @param unsignedTurn whether the turn in progress began with tool calls that carry no state of this provider
 */
public record RequestSettings(
        @Nullable String instructions,
        @Nullable ToolChoice toolChoice,
        ModelOptions options,
        @Nullable String outputSchema,
        boolean streamed,
        boolean unsignedTurn) {

    /** The stop sequences, which may be none. */
    public List<String> stop() {
        return Objects.requireNonNullElse(options.stop(), List.of());
    }

    /** The reasoning effort in tokens, for models that take a budget. */
    public int reasoningBudget() {
        return switch (Objects.requireNonNullElse(options.reasoning(), ModelOptions.Reasoning.NONE)) {
            case NONE -> 0;
            case MINIMAL -> 1024;
            case LOW -> 2048;
            case MEDIUM -> 8192;
            case HIGH -> 16_384;
            case XHIGH -> 24_576;
            case MAX -> 32_768;
        };
    }

    /** Adds the temperature, top-p and stop sequences that are set, the last two under these names. */
    public void putSampling(ObjectNode body, String topP, String stop) {
        if (options.temperature() != null) {
            body.put("temperature", options.temperature());
        }
        if (options.topP() != null) {
            body.put(topP, options.topP());
        }
        if (!stop().isEmpty()) {
            stop().forEach(body.putArray(stop)::add);
        }
    }

    /** The system prompt, or null for none. It asks for the output schema unless the request has that elsewhere. */
    public @Nullable String systemPrompt(boolean schemaSentNatively) {
        String own = instructions == null || instructions.isBlank() ? null : instructions;
        if (outputSchema == null || schemaSentNatively) {
            return own;
        }
        return (own == null ? "" : own + "\n\n")
                + "Give your final answer as one JSON object, with no other text and no code fence."
                + " It must match this JSON Schema:\n" + outputSchema;
    }
}
