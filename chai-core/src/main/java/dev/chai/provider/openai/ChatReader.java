package dev.chai.provider.openai;

import dev.chai.model.FailureReason;
import dev.chai.provider.Block;
import dev.chai.provider.JsonReader;
import dev.chai.provider.ReplyDraft;
import dev.chai.provider.ReplyReader;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Reads Chat Completions replies. A plain reply's message has the shape of a stream's delta. */
final class ChatReader implements ReplyReader {

    private final ReplyDraft reply;
    private final Map<String, Block> callsById = new HashMap<>();
    private final Map<Integer, Block> callsByIndex = new HashMap<>();
    private final ReasoningDetails details = new ReasoningDetails();
    private final ChatContent text;
    private @Nullable Block latestCall;
    private @Nullable Block refusal;
    private boolean sawChoice;

    ChatReader(ReplyDraft reply) {
        this.reply = reply;
        this.text = new ChatContent(reply);
    }

    @Override
    public void read(JsonReader json) {
        boolean hasChoices = false;
        boolean hasComplaint = false;
        for (String field : json.fields()) {
            switch (field) {
                case "choices" -> {
                    hasChoices = true;
                    for (int position : json.items()) {
                        if (position == 0) {
                            choice(json);
                        }
                    }
                }
                case "usage" -> OpenAi.readUsage(json, reply);
                case "x_groq" -> {
                    for (String inner : json.fields()) {
                        if (inner.equals("usage")) {
                            OpenAi.readUsage(json, reply);
                        }
                    }
                }
                case "error" -> json.failIfPresent();
                case "message", "detail" -> hasComplaint = !json.string().isEmpty();
                default -> {}
            }
        }
        if (hasComplaint && !hasChoices) {
            throw json.asError();
        }
    }

    @Override
    public void done() {
        if (sawChoice) {
            reply.finish("");
        }
    }

    @Override
    public void flush() {
        text.flush();
        if (refusal != null) {
            reply.refused(refusal.content());
        }
        details.addTo(reply);
    }

    private void choice(JsonReader json) {
        sawChoice = true;
        for (String field : json.fields()) {
            switch (field) {
                case "delta" -> {
                    if (reply.streamed()) {
                        message(json);
                    }
                }
                case "message" -> {
                    if (!reply.streamed() && json.isObject()) {
                        message(json);
                        reply.finish("");
                    }
                }
                case "finish_reason" -> finish(json.string());
                case "error" -> json.failIfPresent();
                default -> {}
            }
        }
    }

    private void finish(String reason) {
        switch (reason) {
            case "" -> {
                return;
            }
            case "tool_calls", "function_call" -> reply.stoppedForCalls();
            case "length", "model_length" -> reply.truncated();
            case "content_filter" -> reply.refused("the provider's content filter stopped the reply");
            case "error", "abort", "network_error", "insufficient_system_resource" ->
                reply.fallsShort(FailureReason.PROVIDER_ERROR, true, "The provider broke off the reply: " + reason);
            default -> {}
        }
        reply.finish(reason);
    }

    private void message(JsonReader json) {
        String content = "";
        String reasoning = "";
        String echoedReasoning = "";
        for (String field : json.fields()) {
            switch (field) {
                case "content" -> {
                    content = json.string();
                    json.items().forEach(position -> contentPart(json));
                }
                case "reasoning" -> reasoning = json.string();
                case "reasoning_content" -> echoedReasoning = json.string();
                case "reasoning_details" -> json.items().forEach(position -> details.add(json.raw(), reply));
                case "tool_calls" -> json.items().forEach(position -> call(json));
                case "refusal" -> {
                    String why = json.string();
                    if (!why.isEmpty()) {
                        refusal = reply.at(0, Block.Kind.HIDDEN).append(why);
                    }
                }
                default -> {}
            }
        }
        // Some servers send the same text under both names.
        if (!echoedReasoning.isEmpty()) {
            Block block = reply.at(0, Block.Kind.REASONING).append(echoedReasoning);
            if (!block.hasOpaque()) {
                block.appendOpaque(ChatWriter.REASONING_CONTENT);
            }
        } else if (!reasoning.isEmpty()) {
            reply.at(0, Block.Kind.REASONING).append(reasoning);
        }
        text.append(content);
    }

    /** Mistral's content is a list of text and thinking parts. */
    private void contentPart(JsonReader json) {
        for (String field : json.fields()) {
            if (field.equals("text")) {
                text.append(json.string());
            } else if (field.equals("thinking")) {
                Block thinking = reply.at(0, Block.Kind.REASONING).append(json.string());
                json.items().forEach(position -> thinking.append(json.string("text")));
            }
        }
    }

    private void call(JsonReader json) {
        int index = -1;
        String id = "";
        String name = "";
        String arguments = "";
        String extra = "";
        for (String field : json.fields()) {
            switch (field) {
                case "index" -> index = json.index();
                case "id" -> id = json.string();
                case "extra_content" -> extra = json.isObject() ? json.raw() : "";
                case "function" -> {
                    for (String inner : json.fields()) {
                        switch (inner) {
                            case "name" -> name = json.string();
                            case "arguments" -> arguments = json.raw();
                            default -> {}
                        }
                    }
                }
                default -> {}
            }
        }
        if (id.isEmpty() && name.isEmpty() && arguments.isEmpty() && extra.isEmpty()) {
            return;
        }
        Block call = reply.streamed() ? continued(index, id, name, arguments) : null;
        if (call == null) {
            call = reply.add(Block.Kind.CALL);
            callsByIndex.put(index, call);
        }
        latestCall = call.identify(id, name).append(arguments);
        callsById.put(call.id(), call);
        if (!call.hasOpaque()) {
            call.appendOpaque(extra);
        }
    }

    /** The call that a streamed piece belongs to, or null if it starts one. Servers omit and repeat both keys. */
    private @Nullable Block continued(int index, String id, String name, String arguments) {
        Block placed = index < 0 ? latestCall : callsByIndex.get(index);
        if (id.isEmpty()
                || (placed != null && (placed.id().equals(id) || placed.id().isEmpty()))) {
            boolean another = placed != null
                    && !name.isEmpty()
                    && !placed.name().isEmpty()
                    && (!name.equals(placed.name()) || (placed.endsWith('}') && arguments.startsWith("{")));
            return another ? null : placed;
        }
        Block known = callsById.get(id);
        if (name.isEmpty()) {
            return known != null ? known : placed != null && !arguments.isEmpty() && index >= 0 ? placed : null;
        }
        return placed != null ? known : null;
    }
}
