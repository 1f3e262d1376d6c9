package dev.chai.tool.internal.results;

import dev.chai.tool.ToolException;
import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Optional;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;

/** Turns what a tool returned into the text that the model gets. */
public final class ToolResults {

    /** Says neither "done" nor "not found", since a null may mean either. */
    private static final String NO_VALUE = "The tool finished and returned no value.";

    private ToolResults() {}

    /**
     * The text for the model: a string as it is, and any other value as JSON.
     *
     * @param reserve reserves room for more text in the run's memory, and returns whether there was room
     * @throws ToolException if the text would take more than {@code maxBytes} of UTF-8, or there is no room for it
     */
    public static String text(@Nullable Object value, ResultJson writer, int maxBytes, LongPredicate reserve) {
        if (value instanceof Optional<?> optional) {
            return text(optional.orElse(null), writer, maxBytes, reserve);
        }
        if (value == null || value.getClass().getName().equals("kotlin.Unit")) {
            return NO_VALUE;
        }
        if (value instanceof CharSequence text && writer.isText(text)) {
            // A char takes one to three bytes, so most texts need no encoding to decide.
            if (text.length() > maxBytes
                    || (text.length() > maxBytes / 3
                            && text.toString().getBytes(StandardCharsets.UTF_8).length > maxBytes)) {
                throw tooLarge(maxBytes);
            }
            if (!reserve.test(text.length())) {
                throw noRoom();
            }
            return text.toString();
        }
        Bounded json = new Bounded(maxBytes, reserve);
        try {
            writer.write(json, value);
        } catch (JacksonException e) {
            throw json.refusal != null ? json.refusal : e;
        }
        return json.toString(StandardCharsets.UTF_8);
    }

    private static ToolException tooLarge(int maxBytes) {
        return new ToolException("The tool ran, but its result is over the limit of " + maxBytes
                + " bytes and was not delivered. Ask for less at a time.");
    }

    private static ToolException noRoom() {
        return new ToolException("The tool ran, but the application has no memory free for its result, which was not"
                + " delivered. Ask for less at a time.");
    }

    private static final class Bounded extends ByteArrayOutputStream {

        private final int maxBytes;
        private final LongPredicate reserve;
        private @Nullable ToolException refusal;

        Bounded(int maxBytes, LongPredicate reserve) {
            this.reserve = reserve;
            this.maxBytes = maxBytes;
        }

        @Override
        public synchronized void write(byte[] bytes, int offset, int length) {
            if (refusal == null) {
                refusal = length > maxBytes - count ? tooLarge(maxBytes) : reserve.test(length) ? null : noRoom();
            }
            if (refusal != null) {
                throw refusal;
            }
            super.write(bytes, offset, length);
        }
    }
}
