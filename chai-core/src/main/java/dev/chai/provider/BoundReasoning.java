package dev.chai.provider;

import dev.chai.model.Message;
import dev.chai.model.Part;
import java.util.ArrayList;
import java.util.List;

/**
 * Some models refuse their own reasoning once anything before it has changed. Such reasoning is marked with a checksum of
 * what came before it, and goes back only where the checksum is the same. The mark is part of the issuer, so that any other
 * model takes the reasoning for foreign.
 *
 * @param prefix the checksum of all that is sent before the message
 */
record BoundReasoning(RequestWriter writer, String issuer, long prefix) {

    /** The reply as it is kept. */
    Message mark(Message reply) {
        List<Part> parts = new ArrayList<>(reply.parts());
        long before = prefix;
        for (int i = 0; i < parts.size(); i++) {
            if (parts.get(i) instanceof Part.Reasoning thought
                    && thought.opaque() != null
                    && writer.isBound(thought.opaque())) {
                var marked = new Part.Opaque(markFor(before), thought.opaque().data());
                parts.set(i, new Part.Reasoning(thought.text(), marked));
            }
            before = after(before, parts.get(i));
        }
        return new Message(reply.role(), parts);
    }

    /** The parts of a message, without the reasoning that is foreign or that followed something else. */
    List<Part> accepted(List<Part> parts) {
        List<Part> accepted = new ArrayList<>(parts.size());
        long before = prefix;
        for (Part part : parts) {
            Part.Opaque state = part instanceof Part.Reasoning thought ? thought.opaque() : null;
            if (state == null || state.issuer().equals(writer.isBound(state) ? markFor(before) : issuer)) {
                accepted.add(part);
                before = after(before, part);
            }
        }
        return accepted;
    }

    private String markFor(long before) {
        return issuer + "#" + Long.toHexString(before);
    }

    private long after(long before, Part part) {
        if (!writer.keepsOrder()) {
            return before;
        }
        String content = "";
        if (part instanceof Part.Text text) {
            content = text.text();
        } else if (part instanceof Part.ToolCall call) {
            content = call.id() + call.name() + call.arguments();
        } else if (part instanceof Part.Reasoning thought && thought.opaque() != null) {
            content = thought.opaque().data();
        }
        return 31 * before + content.hashCode();
    }
}
