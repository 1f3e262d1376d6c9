package dev.chai.conversation.internal;

import dev.chai.conversation.internal.format.StoredMessage;
import dev.chai.model.Message;
import dev.chai.model.Part;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Reads stored messages as valid history. A reply is stored before its calls run, and each result as it comes, with a
 * later one replacing an earlier error. So a crash needs no repair: a call with no result reads as "outcome unknown".
 * A late success is stored in a place that the write-ahead reserved, and is never replaced.
 */
public final class StoredHistory {

    private StoredHistory() {}

    public static List<Message> read(List<String> bodies) {
        List<Message> history = new ArrayList<>(bodies.size());
        Map<String, Part.ToolResult> open = new LinkedHashMap<>();
        for (String body : bodies) {
            Message message = StoredMessage.JSON.read(body);
            if (message.role() == Message.Role.TOOL) {
                for (Part part : message.parts()) {
                    Part.ToolResult next = (Part.ToolResult) part;
                    open.computeIfPresent(next.callId(), (id, before) -> before.error() ? next : before);
                }
            } else {
                close(open, history);
                history.add(message);
                message.toolCalls().forEach(call -> open.put(call.id(), Part.ToolResult.unknown(call)));
            }
        }
        close(open, history);
        return history;
    }

    private static void close(Map<String, Part.ToolResult> open, List<Message> history) {
        if (!open.isEmpty()) {
            history.add(new Message(Message.Role.TOOL, List.copyOf(open.values())));
            open.clear();
        }
    }
}
