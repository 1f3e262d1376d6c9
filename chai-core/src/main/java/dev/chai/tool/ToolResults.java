package dev.chai.tool;

import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;

/** Turns what a tool returned into the text that the model gets. */
final class ToolResults {

    /** Says neither "done" nor "not found", since a null may mean either. */
    private static final String NO_VALUE = "The tool finished and returned no value.";

    private ToolResults() {}

    /** @throws ToolException if the text would take more than {@code maxBytes} of UTF-8 */
    static String text(@Nullable Object value, int maxBytes) {
        if (value instanceof Optional<?> optional) {
            return text(optional.orElse(null), maxBytes);
        }
        if (value == null || value.getClass().getName().equals("kotlin.Unit")) {
            return NO_VALUE;
        }
        if (value instanceof CharSequence text) {
            // A char takes one to three bytes, so most texts need no encoding to decide.
            if (text.length() > maxBytes
                    || (text.length() > maxBytes / 3
                            && text.toString().getBytes(StandardCharsets.UTF_8).length > maxBytes)) {
                throw tooLarge(maxBytes);
            }
            return text.toString();
        }
        Bounded json = new Bounded(maxBytes);
        try {
            Json.MAPPER.writeValue(json, value);
        } catch (JacksonException e) {
            throw json.overflowed ? tooLarge(maxBytes) : e;
        }
        return json.toString(StandardCharsets.UTF_8);
    }

    private static ToolException tooLarge(int maxBytes) {
        return new ToolException("The tool ran, but its result is over the limit of " + maxBytes
                + " bytes and was not delivered. Ask for less at a time.");
    }

    private static final class Bounded extends ByteArrayOutputStream {

        private final int maxBytes;
        private boolean overflowed;

        Bounded(int maxBytes) {
            this.maxBytes = maxBytes;
        }

        @Override
        public synchronized void write(byte[] bytes, int offset, int length) {
            if (length > maxBytes - count) {
                overflowed = true;
                throw tooLarge(maxBytes);
            }
            super.write(bytes, offset, length);
        }
    }
}
