package dev.chai.conversation;

import dev.chai.model.Message;
import dev.chai.model.Part;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Reads stored messages as valid history. A reply is stored before its calls run, and each result as it comes, with a
 * later one replacing an earlier. So a crash needs no repair: a call with no result reads as "outcome unknown".
 */
final class StoredHistory {

    private StoredHistory() {}

    static List<Message> read(List<String> bodies) {
        List<Message> history = new ArrayList<>(bodies.size());
        Map<String, Part> open = new LinkedHashMap<>();
        for (String body : bodies) {
            Message message = StoredJson.read(body, Message.class);
            if (message.role() == Message.Role.TOOL) {
                message.parts().forEach(part -> open.replace(((Part.ToolResult) part).callId(), part));
            } else {
                close(open, history);
                history.add(message);
                message.toolCalls().forEach(call -> open.put(call.id(), Part.ToolResult.unknown(call)));
            }
        }
        close(open, history);
        return history;
    }

    private static void close(Map<String, Part> open, List<Message> history) {
        if (!open.isEmpty()) {
            history.add(new Message(Message.Role.TOOL, List.copyOf(open.values())));
            open.clear();
        }
    }
}
