package dev.chai.test;

import static dev.chai.test.Json.obj;

import dev.chai.test.Payload.Answer;
import dev.chai.test.Payload.Block;
import dev.chai.test.Payload.Failure;
import dev.chai.test.Payload.Kind;
import dev.chai.test.Payload.Usage;
import io.netty.handler.codec.http.HttpRequest;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** Anthropic Messages. */
record Anthropic(Signer signer) implements Protocol {

    @Override
    public String name() {
        return "anthropic";
    }

    @Override
    public boolean serves(String path) {
        return path.endsWith("/messages");
    }

    @Override
    public void read(HttpRequest http, JsonNode body, Prompt prompt) {
        prompt.require(http.headers().contains("anthropic-version"), "The anthropic-version header is required.");
        new AnthropicRules(signer, prompt)
                .read(body, String.join(",", http.headers().getAll("anthropic-beta")));
    }

    @Override
    public Object answer(Answer answer, Prompt prompt, String requestId, Events events) {
        Map<String, @Nullable Object> message = obj("id", "msg_" + requestId, "type", "message", "role", "assistant");
        message.putAll(obj("model", prompt.model, "content", List.of(), "stop_reason", null, "stop_sequence", null));
        Usage usage = answer.usage();
        if (usage != null) {
            message.put("usage", usage(new Usage(usage.input(), Math.min(1, usage.output()), usage.cached(), 0)));
        }
        events.add(() -> event("message_start", "message", message));
        events.opened();
        List<Object> content = new ArrayList<>();
        Map<String, @Nullable Object> stop = obj("stop_reason", stopReason(answer), "stop_sequence", null);
        for (Block block : answer.blocks()) {
            content.add(block(block, content.size(), answer, prompt, events));
            if (block.kind() == Kind.REFUSAL) {
                stop.put("stop_details", obj("type", "refusal", "category", null, "explanation", block.text()));
            }
        }
        if (usage == null) {
            events.add(() -> event("message_delta", "delta", stop));
        } else {
            events.add(() -> event("message_delta", "delta", stop, "usage", usage(usage)));
            message.put("usage", usage(usage));
        }
        events.add(() -> event("message_stop"));
        message.put("content", content);
        message.putAll(stop);
        return message;
    }

    private Object block(Block block, int index, Answer answer, Prompt prompt, Events events) {
        Object whole;
        switch (block.kind()) {
            case CALL -> {
                String id = signer.callId("toolu_", answer.has(Kind.REASONING), prompt.model);
                events.add(() -> start(index, "type", "tool_use", "id", id, "name", block.name(), "input", obj()));
                events.deltas(block.deltas(), piece -> delta(index, "input_json_delta", "partial_json", piece));
                whole = obj("type", "tool_use", "id", id, "name", block.name(), "input", block.embeddedArguments());
            }
            case REASONING -> {
                String signature = signer.sign("thinking " + block.text())
                        + (prompt.binding == null ? "" : "." + prompt.binding.seal());
                events.add(() -> start(index, "type", "thinking", "thinking", "", "signature", ""));
                events.deltas(block.deltas(), piece -> delta(index, "thinking_delta", "thinking", piece));
                events.add(() -> delta(index, "signature_delta", "signature", signature));
                whole = obj("type", "thinking", "thinking", block.text(), "signature", signature);
            }
            default -> {
                events.add(() -> start(index, "type", "text", "text", ""));
                events.deltas(block.deltas(), piece -> delta(index, "text_delta", "text", piece));
                whole = obj("type", "text", "text", block.text());
            }
        }
        events.add(() -> event("content_block_stop", "index", index));
        return whole;
    }

    private static String stopReason(Answer answer) {
        if (answer.truncated()) {
            return "max_tokens";
        }
        return answer.has(Kind.REFUSAL) ? "refusal" : answer.has(Kind.CALL) ? "tool_use" : "end_turn";
    }

    private static Object usage(Usage usage) {
        return obj(
                "input_tokens", usage.input() - usage.cached(),
                "cache_creation_input_tokens", 0,
                "cache_read_input_tokens", usage.cached(),
                "output_tokens", usage.output(),
                "output_tokens_details", obj("thinking_tokens", usage.reasoning()));
    }

    private static String start(int index, Object... block) {
        return event("content_block_start", "index", index, "content_block", obj(block));
    }

    private static String delta(int index, String type, String field, String value) {
        return event("content_block_delta", "index", index, "delta", obj("type", type, field, value));
    }

    private static String event(String type, Object... fields) {
        return Events.typed(type, obj(fields));
    }

    @Override
    public ErrorBody error(Failure failure, String requestId) {
        return switch (failure.cause()) {
            case OUT_OF_CREDIT -> error(400, "Your credit balance is too low to access the Anthropic API.", requestId);
            case CONTEXT_TOO_LONG -> error(400, "prompt is too long: 250000 tokens > 200000 maximum", requestId);
            case OVERLOADED -> error(529, "Overloaded", requestId);
            default -> error(failure.status(), failure.message(), requestId);
        };
    }

    private static ErrorBody error(int status, String message, String requestId) {
        String type = switch (status) {
            case 401 -> "authentication_error";
            case 402 -> "billing_error";
            case 403 -> "permission_error";
            case 404 -> "not_found_error";
            case 413 -> "request_too_large";
            case 429 -> "rate_limit_error";
            case 504 -> "timeout_error";
            case 529 -> "overloaded_error";
            default -> status >= 500 ? "api_error" : "invalid_request_error";
        };
        Object error = obj("type", type, "message", message);
        return new ErrorBody(status, obj("type", "error", "error", error, "request_id", "req_" + requestId));
    }

    @Override
    public String errorEvent(Failure failure, String requestId) {
        return Events.named("error", error(failure, requestId).json());
    }

    @Override
    public String keepAlive() {
        return event("ping");
    }

    @Override
    public Map<String, String> headers(String requestId) {
        return Map.of("request-id", "req_" + requestId);
    }
}
