package dev.chai.test;

import static dev.chai.test.Json.number;
import static dev.chai.test.Json.type;

import java.util.List;
import tools.jackson.databind.JsonNode;

/** Holds the options of an Anthropic request to what its model takes. */
final class AnthropicOptions {

    private static final List<String> THINKING = List.of("adaptive", "enabled", "disabled", "between_tools");
    private static final List<String> EFFORTS = List.of("low", "medium", "high", "xhigh", "max");
    private static final String BINDING_BETA = "thinking-binding-controls-2026-08-01";

    private AnthropicOptions() {}

    static void check(JsonNode body, String betas, Prompt prompt) {
        thinking(body, betas, prompt);
        effort(body, prompt);
        sampling(body, prompt);
        int max = Models.CLAUDE_OUTPUT.of(prompt.model).orElse(Integer.MAX_VALUE);
        prompt.require(
                number(body.path("max_tokens"), 0) <= max,
                "max_tokens: %s > %d, which is the maximum allowed number of output tokens for %s"
                        .formatted(body.path("max_tokens"), max, prompt.model));
        prompt.require(
                !forcesTool(body) || !Models.NO_FORCED_TOOL.test(prompt.model),
                "tool_choice: type 'tool' and 'any' are not supported for this model.");
        prompt.require(
                !body.at("/output_config/format").isObject() || !Models.NO_CLAUDE_SCHEMA.test(prompt.model),
                "'" + prompt.model + "' does not support output format.");
        for (JsonNode stop : body.path("stop_sequences")) {
            prompt.require(
                    !Json.text(stop).isBlank() || !Models.CLAUDE.test(prompt.model),
                    "stop_sequences: each stop sequence must contain non-whitespace");
        }
    }

    private static void thinking(JsonNode body, String betas, Prompt prompt) {
        JsonNode thinking = body.path("thinking");
        String type = type(thinking);
        boolean binding = thinking.hasNonNull("block_binding");
        List<String> types = Models.CLAUDE_THINKING.of(prompt.model).orElse(THINKING);
        prompt.require(
                !Json.isSet(thinking) || types.contains(type) || (type.isEmpty() && binding),
                "thinking.type '" + type + "' is not supported for this model. It takes " + types + ".");
        boolean mayBind = betas.contains(BINDING_BETA) && !type.equals("disabled") && !type.equals("between_tools");
        prompt.require(
                !binding || mayBind,
                "thinking.block_binding: Extra inputs are not permitted. It needs thinking, and the beta "
                        + BINDING_BETA);
        prompt.require(
                !type.equals("between_tools") || thinking.size() == 1,
                "thinking.between_tools: Extra inputs are not permitted");
        if (type.equals("enabled")) {
            double budget = number(thinking.path("budget_tokens"), 0);
            prompt.require(
                    budget >= 1024 && budget < number(body.path("max_tokens"), 0),
                    "thinking.budget_tokens must be at least 1024 and less than max_tokens");
            prompt.require(!forcesTool(body), "Thinking may not be enabled when tool_choice forces tool use.");
        } else {
            prompt.require(!thinking.has("budget_tokens"), "thinking.budget_tokens: Extra inputs are not permitted");
        }
    }

    private static void effort(JsonNode body, Prompt prompt) {
        JsonNode value = body.at("/output_config/effort");
        String effort = Json.text(value);
        List<String> efforts = Models.CLAUDE_EFFORTS.of(prompt.model).orElse(EFFORTS);
        prompt.require(
                !Json.isSet(value) || efforts.contains(effort),
                efforts.isEmpty()
                        ? "This model does not support the effort parameter."
                        : "This model does not support effort level '" + effort + "'. It takes " + efforts + ".");
        String type = type(body.path("thinking"));
        boolean capped = type.equals("between_tools")
                || (type.equals("disabled") && Models.THINKS_ABOVE_HIGH_EFFORT.test(prompt.model));
        prompt.require(
                !capped || !List.of("xhigh", "max").contains(effort),
                "output_config.effort '" + effort + "' is not supported when thinking is '" + type + "'.");
    }

    private static void sampling(JsonNode body, Prompt prompt) {
        JsonNode temperature = body.path("temperature");
        JsonNode topP = body.path("top_p");
        prompt.require(Json.isWithin(temperature, 0, 1), "temperature: range: 0..1");
        prompt.require(Json.isWithin(topP, 0, 1), "top_p: range: 0..1");
        if (Models.FIXED_SAMPLING.test(prompt.model)) {
            // Only the defaults pass.
            prompt.require(number(temperature, 1) == 1, "`temperature` is deprecated for this model.");
            prompt.require(number(topP, 0.99) == 0.99, "`top_p` is deprecated for this model.");
            prompt.require(!body.hasNonNull("top_k"), "`top_k` is deprecated for this model.");
        } else if (Models.CLAUDE.test(prompt.model)
                && List.of("enabled", "adaptive").contains(type(body.path("thinking")))) {
            prompt.require(number(temperature, 1) == 1, "`temperature` may only be set to 1 when thinking is enabled.");
            prompt.require(number(topP, 1) >= 0.95, "`top_p` must be at least 0.95 or unset when thinking is enabled.");
            prompt.require(!body.hasNonNull("top_k"), "`top_k` must be unset when thinking is enabled.");
        }
        prompt.require(
                !Json.isSet(temperature) || !Json.isSet(topP) || !Models.ONE_SAMPLING_OPTION.test(prompt.model),
                "`temperature` and `top_p` cannot both be specified for this model. Please use only one.");
    }

    private static boolean forcesTool(JsonNode body) {
        return List.of("any", "tool").contains(type(body.path("tool_choice")));
    }
}
