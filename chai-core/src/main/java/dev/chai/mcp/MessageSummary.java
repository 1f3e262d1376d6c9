package dev.chai.mcp;

import dev.chai.model.internal.JsonNesting;
import java.io.ByteArrayOutputStream;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;

/**
 * The top level of a JSON message and a count of its values, gathered without keeping the message. The top level has
 * the id, which may come last, and which names the call to fail if the reply cannot be read.
 */
final class MessageSummary {

    private static final int MAX_BYTES = 1024;

    // The message with each nested object and array emptied.
    private final ByteArrayOutputStream top = new ByteArrayOutputStream();
    private final JsonNesting nesting = new JsonNesting();
    private long values;

    void append(byte[] bytes, int from, int to) {
        for (int i = from; i < to; i++) {
            byte next = bytes[i];
            int before = nesting.depth();
            nesting.add((char) next);
            if (nesting.depth() > before || (next == ',' && !nesting.inString())) {
                values++;
            }
            if (Math.min(before, nesting.depth()) <= 1 && top.size() < MAX_BYTES) {
                top.write(next);
            }
        }
    }

    long values() {
        return values;
    }

    /** The id of the request that the message answers, or null if it answers none or that cannot be told. */
    @Nullable
    Object answeredId() {
        try {
            JsonNode message = Channel.MAPPER.readTree(top.toByteArray());
            return message.hasNonNull("id") && (message.has("result") || message.has("error"))
                    ? Channel.MAPPER.treeToValue(message.get("id"), Object.class)
                    : null;
        } catch (JacksonException e) {
            return null;
        }
    }
}
