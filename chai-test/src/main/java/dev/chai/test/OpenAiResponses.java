package dev.chai.test;

import static dev.chai.test.Json.obj;

import dev.chai.test.Payload.Answer;
import dev.chai.test.Payload.Block;
import dev.chai.test.Payload.Failure;
import dev.chai.test.Payload.Kind;
import dev.chai.test.Payload.Usage;
import io.netty.handler.codec.http.HttpRequest;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** OpenAI Responses, with nothing stored between requests. */
final class OpenAiResponses extends OpenAi {

    private final Signer signer;

    OpenAiResponses(Signer signer) {
        this.signer = signer;
    }

    @Override
    public String name() {
        return "openai-responses";
    }

    @Override
    public boolean serves(String path) {
        return path.endsWith("/responses");
    }

    @Override
    public void read(HttpRequest http, JsonNode body, Prompt prompt) {
        new OpenAiResponsesRules(signer, prompt).read(body);
    }

    @Override
    public Object answer(Answer answer, Prompt prompt, String requestId, Events events) {
        Map<String, @Nullable Object> response = response(requestId, "in_progress");
        response.put("model", prompt.model);
        events.add(() -> event(events, "created", obj("response", response)));
        events.add(() -> event(events, "in_progress", obj("response", response)));
        events.opened();
        String status = answer.truncated() ? "incomplete" : "completed";
        List<Object> output = new ArrayList<>();
        for (Block block : answer.blocks()) {
            Item item = new Item(block, output.size(), events);
            String itemStatus = output.size() + 1 == answer.blocks().size() ? status : "completed";
            output.add(
                    switch (block.kind()) {
                        case CALL ->
                            item.call(signer.callId("call_", answer.has(Kind.REASONING), prompt.model), itemStatus);
                        case REASONING -> item.reasoning(signer);
                        case TEXT, REFUSAL -> item.message(itemStatus);
                    });
        }
        response.putAll(obj("status", status, "output", output));
        if (answer.usage() != null) {
            response.put("usage", usage(answer.usage()));
        }
        if (answer.truncated()) {
            response.put("incomplete_details", obj("reason", "max_output_tokens"));
        }
        events.add(() -> event(events, status, obj("response", response)));
        return response;
    }

    @Override
    public String errorEvent(Failure failure, String requestId) {
        Map<String, @Nullable Object> failed = response(requestId, "failed");
        failed.put("error", obj("code", details(failure).get("code"), "message", failure.message()));
        return Events.typed("error", obj("error", details(failure)))
                + Events.typed("response.failed", obj("response", failed));
    }

    private static Map<String, @Nullable Object> response(String requestId, String status) {
        Map<String, @Nullable Object> response = obj("id", "resp_" + requestId, "object", "response", "status", status);
        response.putAll(obj("created_at", Instant.now().getEpochSecond(), "store", false, "output", List.of()));
        response.putAll(obj("error", null, "incomplete_details", null, "usage", null));
        return response;
    }

    private static Object usage(Usage usage) {
        return obj(
                "input_tokens", usage.input(),
                "input_tokens_details", obj("cached_tokens", usage.cached()),
                "output_tokens", usage.output(),
                "output_tokens_details", obj("reasoning_tokens", usage.reasoning()),
                "total_tokens", usage.input() + usage.output());
    }

    private static String event(Events events, String type, Map<String, @Nullable Object> fields) {
        fields.put("sequence_number", events.count());
        return Events.typed("response." + type, fields);
    }

    /** Writes the events of one output item, and returns the finished item. */
    private static final class Item {

        private final Block block;
        private final Events events;
        private final Map<String, @Nullable Object> item = obj();
        private final Map<String, @Nullable Object> place;
        private final int index;

        Item(Block block, int index, Events events) {
            this.block = block;
            this.index = index;
            this.events = events;
            this.place = obj("output_index", index);
        }

        Object call(String callId, String status) {
            var fields = obj("call_id", callId, "name", block.name(), "arguments", "", "status", "in_progress");
            begin("function_call", "fc_", fields);
            deltas("function_call_arguments", "arguments");
            return end("arguments", block.text(), "status", status);
        }

        Object message(String status) {
            begin("message", "msg_", obj("role", "assistant", "content", List.of(), "status", "in_progress"));
            place.put("content_index", 0);
            Function<String, Object> output =
                    text -> obj("type", "output_text", "text", text, "annotations", List.of());
            Object part = block.kind() == Kind.REFUSAL
                    ? part("content_part", "refusal", "refusal", text -> obj("type", "refusal", "refusal", text))
                    : part("content_part", "output_text", "text", output);
            return end("content", List.of(part), "status", status);
        }

        /** As at OpenAI, the first copy of the encrypted content is incomplete, and the other two differ. */
        Object reasoning(Signer signer) {
            String encrypted = signer.sign("reasoning");
            begin("reasoning", "rs_", obj("summary", List.of(), "encrypted_content", encrypted.substring(0, 16)));
            place.put("summary_index", 0);
            Function<String, Object> summary = text -> obj("type", "summary_text", "text", text);
            Object part = part("reasoning_summary_part", "reasoning_summary_text", "text", summary);
            end("summary", List.of(part), "encrypted_content", encrypted);
            item.put("encrypted_content", signer.sign("reasoning"));
            return item;
        }

        private void begin(String type, String idPrefix, Map<String, @Nullable Object> fields) {
            String id = idPrefix + Signer.nonce();
            place.put("item_id", id);
            item.putAll(obj("id", id, "type", type));
            item.putAll(fields);
            events.add(() -> event(events, "output_item.added", obj("output_index", index, "item", item)));
        }

        private Object part(String partType, String deltaType, String field, Function<String, Object> part) {
            events.add(() -> placed(partType + ".added", "part", part.apply("")));
            deltas(deltaType, field);
            Object whole = part.apply(block.text());
            events.add(() -> placed(partType + ".done", "part", whole));
            return whole;
        }

        private void deltas(String type, String field) {
            events.deltas(block.deltas(), delta -> placed(type + ".delta", "delta", delta));
            events.add(() -> placed(type + ".done", field, block.text()));
        }

        private Object end(Object... fields) {
            item.putAll(obj(fields));
            events.add(() -> event(events, "output_item.done", obj("output_index", index, "item", item)));
            return item;
        }

        private String placed(String type, String field, Object value) {
            Map<String, @Nullable Object> fields = obj(field, value);
            fields.putAll(place);
            return event(events, type, fields);
        }
    }
}
