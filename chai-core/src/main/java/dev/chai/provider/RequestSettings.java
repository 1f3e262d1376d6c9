package dev.chai.provider;

import dev.chai.model.ModelOptions;
import dev.chai.model.ToolChoice;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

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

    RequestSettings withoutReasoning() {
        ModelOptions plain = new ModelOptions(options.temperature(), options.maxOutputTokens(), null);
        return new RequestSettings(instructions, toolChoice, plain, outputSchema, streamed, unsignedTurn);
    }

    /** These settings with a forced call asked for in the instructions instead. */
    RequestSettings withoutForcedCall() {
        if (toolChoice == null || toolChoice.mode() != ToolChoice.Mode.REQUIRED) {
            return this;
        }
        String demand = "Before you answer, you must call "
                + (toolChoice.tool() == null ? "at least one tool." : "the tool " + toolChoice.tool() + ".");
        String both = instructions == null ? demand : instructions + "\n\n" + demand;
        return new RequestSettings(both, ToolChoice.AUTO, options, outputSchema, streamed, unsignedTurn);
    }

    /** The reasoning effort in tokens, for models that take a budget. */
    public int reasoningBudget() {
        return switch (Objects.requireNonNullElse(options.reasoning(), ModelOptions.Reasoning.NONE)) {
            case NONE -> 0;
            case MINIMAL -> 1024;
            case LOW -> 2048;
            case MEDIUM -> 8192;
            case HIGH -> 16_384;
            case MAX -> 32_768;
        };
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
