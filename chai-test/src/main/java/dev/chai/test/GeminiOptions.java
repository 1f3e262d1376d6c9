package dev.chai.test;

import static dev.chai.test.GeminiRules.field;
import static dev.chai.test.Json.number;

import java.util.List;
import java.util.Locale;
import tools.jackson.databind.JsonNode;

/** Holds a Gemini request's {@code generationConfig} to what its model takes. The tools are read first. */
final class GeminiOptions {

    private static final List<String> LEVELS = List.of("minimal", "low", "medium", "high", "xhigh");

    private GeminiOptions() {}

    static void check(JsonNode config, Prompt prompt) {
        for (String name : List.of("maxTokens", "maxCompletionTokens", "stop", "thinkingLevel", "thinkingBudget")) {
            prompt.require(
                    field(config, name).isMissingNode(),
                    "Invalid JSON payload received. Unknown name '" + name + "' at 'generation_config'.");
        }
        range(config, "temperature", 0, 2, prompt);
        range(config, "topP", 0, 1, prompt);
        range(config, "seed", Integer.MIN_VALUE, Integer.MAX_VALUE, prompt);
        int maxOutput = Models.GEMINI_OUTPUT.of(prompt.model).orElse(Integer.MAX_VALUE);
        range(config, "maxOutputTokens", 1, maxOutput, prompt);
        prompt.require(field(config, "stopSequences").size() <= 5, "The number of stop_sequences must not exceed 5.");
        prompt.require(prompt.toolNames.size() <= 512, "At most 512 function declarations can be specified.");
        prompt.require(
                prompt.toolNames.isEmpty()
                        || !Json.text(field(config, "responseMimeType")).equals("application/json")
                        || !Models.NO_JSON_WITH_TOOLS.test(prompt.model),
                "Function calling with a response mime type: 'application/json' is unsupported");
        thinking(field(config, "thinkingConfig"), prompt);
    }

    private static void thinking(JsonNode thinking, Prompt prompt) {
        String level = Json.text(field(thinking, "thinkingLevel"));
        JsonNode budget = field(thinking, "thinkingBudget");
        if (!level.isEmpty() && !level.equalsIgnoreCase("THINKING_LEVEL_UNSPECIFIED")) {
            List<String> levels = Models.GEMINI_LEVELS.of(prompt.model).orElse(LEVELS);
            prompt.require(!Json.isSet(budget), "You can set only one of thinking budget and thinking level.");
            prompt.require(
                    levels.contains(level.toLowerCase(Locale.ROOT)),
                    levels.isEmpty()
                            ? "Thinking level is not supported for this model."
                            : "Thinking level " + level + " is not supported for this model. It takes " + levels + ".");
        } else if (Json.isSet(budget)) {
            Models.Budget allowed = Models.GEMINI_BUDGETS.of(prompt.model).orElse(Models.Budget.ANY);
            prompt.require(
                    allowed.allows(number(budget, 0)),
                    "The thinking budget " + budget + " is invalid. " + allowed.advice());
        }
    }

    private static void range(JsonNode config, String name, int min, int max, Prompt prompt) {
        prompt.require(
                Json.isWithin(field(config, name), min, max),
                "The request has a %s value of %s but the supported range is from %d to %d."
                        .formatted(name, field(config, name), min, max));
    }
}
