package dev.chai.test;

import static dev.chai.test.Json.obj;

import dev.chai.test.Payload.Answer;
import dev.chai.test.Payload.Block;
import dev.chai.test.Payload.Failure;
import dev.chai.test.Payload.Kind;
import dev.chai.test.Payload.Usage;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.QueryStringDecoder;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** Gemini generateContent, as Gemini 3 speaks it: the first call of every step is signed. */
record Gemini(Signer signer) implements Protocol {

    private static final String STREAM = ":streamGenerateContent";

    @Override
    public String name() {
        return "gemini";
    }

    @Override
    public boolean serves(String path) {
        return path.contains("/models/") && (path.endsWith(":generateContent") || path.endsWith(STREAM));
    }

    @Override
    public void read(HttpRequest http, JsonNode body, Prompt prompt) {
        QueryStringDecoder uri = new QueryStringDecoder(http.uri());
        String path = uri.path();
        prompt.model = path.substring(path.indexOf("/models/") + "/models/".length(), path.lastIndexOf(':'));
        prompt.streamed = path.endsWith(STREAM);
        prompt.require(
                !prompt.streamed || List.of("sse").equals(uri.parameters().get("alt")),
                "FakeProvider streams only server-sent events: add alt=sse to the query.");
        new GeminiRules(signer, prompt).read(body);
    }

    @Override
    public Object answer(Answer answer, Prompt prompt, String requestId, Events events) {
        Usage usage = answer.usage();
        Usage soFar = usage == null ? null : new Usage(usage.input(), 0, usage.cached(), 0);
        Function<Object, String> chunk = part -> event(response(candidate(List.of(part)), soFar, prompt, requestId));
        events.opened();
        List<Map<String, @Nullable Object>> parts = new ArrayList<>();
        Map<String, @Nullable Object> ending = obj("finishReason", answer.truncated() ? "MAX_TOKENS" : "STOP");
        boolean signed = false;
        for (Block block : answer.blocks()) {
            if (block.kind() == Kind.REFUSAL) {
                ending = obj("finishReason", "SAFETY", "finishMessage", block.text());
            } else if (block.kind() == Kind.CALL) {
                Object call = obj("name", block.name(), "args", block.embeddedArguments(), "id", Signer.nonce());
                Map<String, @Nullable Object> part = obj("functionCall", call);
                if (!signed) {
                    part.put("thoughtSignature", signer.sign("call " + block.name()));
                    signed = true;
                }
                events.deltas(List.of(block.text()), whole -> chunk.apply(part));
                events.repeatable(() -> chunk.apply(obj("text", ".")));
                parts.add(part);
            } else {
                events.deltas(block.deltas(), delta -> chunk.apply(text(block, delta)));
                parts.add(text(block, block.text()));
            }
        }
        Map<String, @Nullable Object> last = obj("text", "");
        if (!signed && answer.has(Kind.REASONING)) {
            String signature = signer.sign("text");
            last.put("thoughtSignature", signature);
            parts.get(parts.size() - 1).put("thoughtSignature", signature);
        }
        Map<String, @Nullable Object> streamed = candidate(parts.isEmpty() ? List.of() : List.of(last));
        streamed.putAll(ending);
        events.add(() -> event(response(streamed, usage, prompt, requestId)));
        Map<String, @Nullable Object> plain = candidate(parts);
        plain.putAll(ending);
        return response(plain, usage, prompt, requestId);
    }

    private static Map<String, @Nullable Object> text(Block block, String text) {
        return block.kind() == Kind.REASONING ? obj("text", text, "thought", true) : obj("text", text);
    }

    private static Map<String, @Nullable Object> candidate(List<?> parts) {
        return parts.isEmpty() ? obj("index", 0) : obj("content", obj("parts", parts, "role", "model"), "index", 0);
    }

    private static Object response(Object candidate, @Nullable Usage usage, Prompt prompt, String requestId) {
        Map<String, @Nullable Object> response =
                obj("candidates", List.of(candidate), "modelVersion", prompt.model, "responseId", requestId);
        if (usage != null) {
            Map<String, @Nullable Object> counts = obj(
                    "promptTokenCount", usage.input(),
                    "cachedContentTokenCount", usage.cached(),
                    "candidatesTokenCount", usage.output() - usage.reasoning(),
                    "thoughtsTokenCount", usage.reasoning(),
                    "totalTokenCount", usage.input() + usage.output());
            counts.values().removeIf(count -> count instanceof Long tokens && tokens == 0);
            response.put("usageMetadata", counts);
        }
        return response;
    }

    private static String event(Object json) {
        return "data: " + Json.write(json) + "\r\n\r\n";
    }

    @Override
    public ErrorBody error(Failure failure, String requestId) {
        // A passing rate limit opens with the same sentence as a spent quota. Only the details tell them apart.
        String quota = "You exceeded your current quota, please check your plan and billing details.";
        return switch (failure.cause()) {
            case RATE_LIMIT -> {
                BigDecimal seconds = BigDecimal.valueOf(failure.retryAfter().toMillis(), 3);
                String delay = seconds.stripTrailingZeros().toPlainString() + "s";
                yield error(429, quota, quota("PerMinute"), detail("RetryInfo", "retryDelay", delay));
            }
            case OUT_OF_CREDIT -> error(429, quota, quota("PerDay"));
            case BAD_KEY -> error(400, failure.message(), detail("ErrorInfo", "reason", "API_KEY_INVALID"));
            case CONTEXT_TOO_LONG ->
                error(400, "The input token count (1250074) exceeds the maximum number of tokens allowed (1048576).");
            case STATUS, OVERLOADED -> error(failure.status(), failure.message());
        };
    }

    private static ErrorBody error(int code, String message, Object... details) {
        String status = switch (code) {
            case 400 -> "INVALID_ARGUMENT";
            case 401 -> "UNAUTHENTICATED";
            case 403 -> "PERMISSION_DENIED";
            case 404 -> "NOT_FOUND";
            case 409 -> "ABORTED";
            case 429 -> "RESOURCE_EXHAUSTED";
            case 500 -> "INTERNAL";
            case 503 -> "UNAVAILABLE";
            case 504 -> "DEADLINE_EXCEEDED";
            default -> "UNKNOWN";
        };
        Map<String, @Nullable Object> error = obj("code", code, "message", message, "status", status);
        if (details.length > 0) {
            error.put("details", details);
        }
        return new ErrorBody(code, obj("error", error));
    }

    private static Object quota(String period) {
        Object violation = obj("quotaId", "GenerateRequests" + period + "PerProjectPerModel", "quotaValue", "250");
        return detail("QuotaFailure", "violations", List.of(violation));
    }

    private static Object detail(String type, String field, Object value) {
        return obj("@type", "type.googleapis.com/google.rpc." + type, field, value);
    }

    @Override
    public String errorEvent(Failure failure, String requestId) {
        return event(error(failure, requestId).json());
    }

    @Override
    public String keepAlive() {
        return ": keep-alive\r\n\r\n";
    }

    @Override
    public Map<String, String> headers(String requestId) {
        return Map.of();
    }

    @Override
    public boolean hintsInHeaders() {
        return false;
    }
}
