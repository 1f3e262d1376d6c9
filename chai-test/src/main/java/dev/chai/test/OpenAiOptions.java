package dev.chai.test;

import static dev.chai.test.Json.number;
import static dev.chai.test.Json.obj;
import static dev.chai.test.Json.string;
import static dev.chai.test.Json.type;

import dev.chai.test.Protocol.ErrorBody;
import java.util.List;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** Holds the options of one Chat or Responses request to what its model takes. */
final class OpenAiOptions {

    private static final List<String> EFFORTS = List.of("none", "minimal", "low", "medium", "high", "xhigh", "max");

    private static final List<String> CHAT_ONLY = List.of(
            "messages", "max_tokens", "max_completion_tokens", "response_format", "reasoning_effort", "stop", "seed");

    private final JsonNode body;
    private final Prompt prompt;
    private final String model;

    OpenAiOptions(JsonNode body, Prompt prompt) {
        this.body = body;
        this.prompt = prompt;
        this.model = prompt.model;
    }

    void checkChat() {
        if (Models.RESPONSES_ONLY.test(model)) {
            String message = "This model is only supported in v1/responses and not in v1/chat/completions.";
            prompt.refuse(message, OpenAi.invalid(404, "model", null, message));
        }
        String effort = string(body, "reasoning_effort");
        effort("reasoning_effort", body.path("reasoning_effort"));
        sampling(effort, number(body.path("top_p"), 1) != 1);
        outputLimit("max_tokens");
        outputLimit("max_completion_tokens");
        schemaMode("response_format", body.path("response_format"), Models.NO_CHAT_SCHEMA.test(model));
        if (Models.OPENAI.test(model)) {
            chatAtOpenAi(effort);
        } else if (Models.MISTRAL.test(model)) {
            List.of("max_completion_tokens", "seed").forEach(this::unknownToMistral);
        } else if (Models.DEEPSEEK_THINKS.test(model)) {
            boolean off = effort.equals("none") || type(body.path("thinking")).equals("disabled");
            boolean forced = body.path("tool_choice").isObject()
                    || string(body, "tool_choice").equals("required");
            prompt.require(off || !forced, "Thinking mode does not support this tool_choice");
        }
    }

    void checkResponses() {
        for (String chatField : CHAT_ONLY) {
            if (body.has(chatField)) {
                refuse(chatField, "unknown_parameter", "Unsupported parameter: '" + chatField + "'.");
            }
        }
        effort("reasoning.effort", body.at("/reasoning/effort"));
        // Unlike Chat, Responses refuses a top_p of 1 too.
        sampling(string(body.path("reasoning"), "effort"), body.hasNonNull("top_p"));
        outputLimit("max_output_tokens");
        schemaMode("text.format", body.at("/text/format"), false);
    }

    /** Compatible servers have other limits, or none. */
    private void chatAtOpenAi(String effort) {
        unsupported("max_output_tokens", true, "");
        unsupported("max_tokens", Models.OPENAI_REASONS.test(model), " Use 'max_completion_tokens' instead.");
        unsupported("stop", Models.NO_STOP.test(model), "");
        unsupported("temperature", Models.NO_TEMPERATURE.test(model), "");
        maxLength("stop", 4);
        maxLength("tools", 128);
        if (effort.equals("max")) {
            String message = "'reasoning_effort' does not support 'max'. Use /v1/responses.";
            refuse("reasoning_effort", "unsupported_value", message);
        }
        if (body.hasNonNull("tools") && reasons(effort) && Models.NO_CHAT_TOOLS_WITH_REASONING.test(model)) {
            String message = "Function tools with reasoning_effort are not supported for " + model
                    + " in /v1/chat/completions. Use /v1/responses, or set reasoning_effort to 'none'.";
            refuse("reasoning_effort", null, message);
        }
    }

    private void effort(String param, JsonNode value) {
        if (!Json.isSet(value)) {
            return;
        }
        // Other servers have words of their own, such as Groq's "default".
        List<String> efforts = Models.OPENAI_EFFORTS.of(model).orElse(Models.OPENAI.test(model) ? EFFORTS : null);
        if (efforts == null || efforts.contains(Json.text(value))) {
            return;
        }
        String message = efforts.isEmpty()
                ? "Unsupported parameter: '" + param + "' is not supported with this model."
                : "Unsupported value: '%s' does not support '%s' with this model. Supported values are: %s."
                        .formatted(param, Json.text(value), String.join(", ", efforts));
        if (Models.MISTRAL.test(model)) {
            prompt.refuse(message, mistralError(400, message, "invalid_request_invalid_args", "3051"));
        } else {
            refuse(param, efforts.isEmpty() ? "unsupported_parameter" : "unsupported_value", message);
        }
    }

    private boolean reasons(String effort) {
        return Models.OPENAI_REASONS.test(model)
                && !(effort.isEmpty() ? Models.REASONS_ONLY_IF_ASKED.test(model) : effort.equals("none"));
    }

    private void sampling(String effort, boolean setsTopP) {
        range("temperature", 2);
        range("top_p", 1);
        if (reasons(effort)) {
            if (number(body.path("temperature"), 1) != 1) {
                String message = "Unsupported value: 'temperature' does not support " + body.path("temperature")
                        + " with this model. Only the default (1) value is supported.";
                refuse("temperature", "unsupported_value", message);
            }
            unsupported("top_p", setsTopP, "");
        }
    }

    private void range(String param, int max) {
        if (!Json.isWithin(body.path(param), 0, max)) {
            String code = number(body.path(param), 0) < 0 ? "decimal_below_min_value" : "decimal_above_max_value";
            refuse(param, code, "Invalid '" + param + "': expected a number from 0 to " + max + ".");
        }
    }

    private void outputLimit(String param) {
        Integer max = Models.OPENAI_OUTPUT.of(model).orElse(null);
        if (max != null && number(body.path(param), 0) > max) {
            String message = "%s is too large: %s. This model supports at most %d completion tokens."
                    .formatted(param, body.path(param), max);
            refuse(param, "invalid_value", message);
        }
    }

    private void schemaMode(String param, JsonNode format, boolean refusedHere) {
        if (type(format).equals("json_schema") && (refusedHere || Models.NO_OPENAI_SCHEMA.test(model))) {
            String message =
                    "Invalid parameter: '" + param + "' of type 'json_schema' is not supported with this model.";
            refuse(param, null, message);
        }
    }

    private void maxLength(String param, int max) {
        int length = body.path(param).size();
        if (length > max) {
            String message = "Invalid '%s': array too long. Expected an array with maximum length %d, but got %d."
                    .formatted(param, max, length);
            refuse(param, "array_above_max_length", message);
        }
    }

    private void unsupported(String param, boolean refused, String advice) {
        if (refused && body.hasNonNull(param)) {
            String message = "Unsupported parameter: '" + param + "' is not supported with this model." + advice;
            refuse(param, "unsupported_parameter", message);
        }
    }

    private void unknownToMistral(String field) {
        if (body.has(field)) {
            String message = "Extra inputs are not permitted";
            Object detail = obj("type", "extra_forbidden", "loc", List.of("body", field), "msg", message);
            ErrorBody error = mistralError(422, obj("detail", List.of(detail)), "invalid_request_error", null);
            prompt.refuse(field + ": " + message, error);
        }
    }

    private static ErrorBody mistralError(int status, Object message, String type, @Nullable String code) {
        return new ErrorBody(
                status, obj("object", "error", "message", message, "type", type, "param", null, "code", code));
    }

    private void refuse(String param, @Nullable String code, String message) {
        prompt.refuse(message, OpenAi.invalid(400, param, code, message));
    }
}
