package dev.chai.agent.internal;

import dev.chai.model.Limits;
import dev.chai.model.Message;
import dev.chai.model.ModelOptions;
import dev.chai.model.Part;
import dev.chai.model.ToolChoice;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What a {@code RunRequest} holds. Fields change only before a request has them, whose final field then publishes them. */
public final class RequestFields {

    public List<Part> input = List.of();
    public List<Message> history = List.of();
    public Map<String, String> context = Map.of();
    public Limits limits = Limits.UNSET;
    public ModelOptions options = ModelOptions.UNSET;
    public ToolChoice toolChoice = ToolChoice.AUTO;
    public @Nullable String instructions;
    public @Nullable String conversationId;

    public RequestFields copy() {
        RequestFields copy = new RequestFields();
        copy.input = input;
        copy.history = history;
        copy.context = context;
        copy.limits = limits;
        copy.options = options;
        copy.toolChoice = toolChoice;
        copy.instructions = instructions;
        copy.conversationId = conversationId;
        return copy;
    }
}
