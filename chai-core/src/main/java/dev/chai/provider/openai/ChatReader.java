package dev.chai.provider.openai;

import dev.chai.provider.Block;
import dev.chai.provider.JsonReader;
import dev.chai.provider.ReplyDraft;
import dev.chai.provider.ReplyReader;
import org.jspecify.annotations.Nullable;

/** Reads Chat Completions replies. A plain reply's message has the shape of a stream's delta. */
final class ChatReader implements ReplyReader {

    /** The opaque state of reasoning whose text came in this field, as Ollama's does. */
    static final String REASONING = "reasoning";

    private final ReplyDraft reply;
    private final ChatCalls calls;
    private final ReasoningDetails details = new ReasoningDetails();
    private final ChatContent text;

    private @Nullable Block refusal;
    private boolean sawChoice;

    ChatReader(ReplyDraft reply) {
        this.reply = reply;
        this.text = new ChatContent(reply);
        this.calls = new ChatCalls(reply);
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
                case "id" -> reply.readResponseId(json);
                case "model" -> reply.readServedModel(json);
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
        calls.flush();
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
        // Some servers quote the null of a chunk that is not the last.
        if (!reason.isEmpty() && !reason.equals("null")) {
            reply.finishIfKnown(reason, "");
        }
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
                case "tool_calls" -> json.items().forEach(position -> calls.read(json));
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
            reason(echoedReasoning, ChatWriter.REASONING_CONTENT);
        } else if (!reasoning.isEmpty()) {
            reason(reasoning, REASONING);
        }
        text.append(content);
    }

    private void reason(String more, String field) {
        Block block = reply.at(0, Block.Kind.REASONING).append(more);
        if (!block.hasOpaque()) {
            block.appendOpaque(field);
        }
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
}
