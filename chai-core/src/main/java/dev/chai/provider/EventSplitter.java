package dev.chai.provider;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import org.springframework.core.io.buffer.DataBuffer;

/**
 * Splits server-sent events on bytes, in time linear in the input. It also passes on JSON that stands in the stream
 * with no {@code data:} before it, which is how Gemini reports an error there.
 */
final class EventSplitter {

    /** Takes an event's data, which is valid only during the call. */
    interface Sink {
        void event(byte[] bytes, int offset, int length, boolean namedError);
    }

    private static final byte[] DATA = "data:".getBytes(UTF_8);
    private static final byte[] EVENT = "event:".getBytes(UTF_8);
    private static final byte[] ERROR = "error".getBytes(UTF_8);
    private static final byte[] BYTE_ORDER_MARK = "\uFEFF".getBytes(UTF_8);

    private final int limit;
    private final Sink sink;
    // The buffer holds the event's data so far, from dataStart to dataEnd, then the unfinished line from lineStart.
    private final HeapBuffer buffer;
    private int dataStart;
    private int dataEnd;
    private int lineStart;
    private boolean afterCarriageReturn;
    private boolean bareJson;
    private boolean namedError;

    EventSplitter(int limit, Sink sink) {
        this.limit = limit;
        this.sink = sink;
        this.buffer = new HeapBuffer(limit);
    }

    void accept(DataBuffer chunk) {
        int from = buffer.length;
        buffer.append(chunk);
        byte[] bytes = buffer.array;
        int length = buffer.length;
        for (int end = lineEnd(bytes, from, length); end < length; end = lineEnd(bytes, end + 1, length)) {
            boolean secondHalfOfCrLf = afterCarriageReturn && end == lineStart && bytes[end] == '\n';
            afterCarriageReturn = bytes[end] == '\r';
            if (!secondHalfOfCrLf) {
                line(bytes, lineStart, end);
            }
            lineStart = end + 1;
        }
        compact();
        if (buffer.length - DATA.length - 1 > limit) {
            throw ReplyDraft.tooLarge(limit);
        }
    }

    int buffered() {
        return buffer.length;
    }

    /** Passes on a last event that lacks its blank line. */
    void flush() {
        line(buffer.array, lineStart, buffer.length);
        dispatch();
    }

    private static int lineEnd(byte[] bytes, int from, int to) {
        for (int i = from; i < to; i++) {
            if (bytes[i] <= '\r' && (bytes[i] == '\n' || bytes[i] == '\r')) {
                return i;
            }
        }
        return to;
    }

    private void line(byte[] bytes, int start, int end) {
        if (start == end) {
            dispatch();
        } else if (startsWith(bytes, start, end, DATA)) {
            data(bytes, valueStart(bytes, start + DATA.length, end), end);
        } else if (startsWith(bytes, start, end, EVENT)) {
            int value = valueStart(bytes, start + EVENT.length, end);
            namedError = Arrays.equals(bytes, value, end, ERROR, 0, ERROR.length);
        } else if (bareJson || bytes[start] == '{' || bytes[start] == '[') {
            bareJson = true;
            data(bytes, start, end);
        } else if (startsWith(bytes, start, end, BYTE_ORDER_MARK) && start == 0) {
            line(bytes, BYTE_ORDER_MARK.length, end);
        }
    }

    private void data(byte[] bytes, int start, int end) {
        if (dataStart == dataEnd) {
            dataStart = start;
            dataEnd = end;
        } else {
            bytes[dataEnd++] = '\n';
            System.arraycopy(bytes, start, bytes, dataEnd, end - start);
            dataEnd += end - start;
        }
    }

    private void dispatch() {
        int length = dataEnd - dataStart;
        if (length > limit) {
            throw ReplyDraft.tooLarge(limit);
        }
        if (length > 0) {
            sink.event(buffer.array, dataStart, length, namedError);
        }
        dataStart = 0;
        dataEnd = 0;
        bareJson = false;
        namedError = false;
    }

    /** Drops what is used up. Bytes that are already in place do not move, so a long event is not copied again. */
    private void compact() {
        dataEnd = buffer.move(dataStart, dataEnd, 0);
        dataStart = 0;
        // One byte stays free for the line break that joins the next data line.
        int newLineStart = dataEnd == 0 ? 0 : dataEnd + 1;
        buffer.length = buffer.move(lineStart, buffer.length, newLineStart);
        lineStart = newLineStart;
    }

    private static boolean startsWith(byte[] bytes, int start, int end, byte[] prefix) {
        return end - start >= prefix.length
                && Arrays.equals(bytes, start, start + prefix.length, prefix, 0, prefix.length);
    }

    private static int valueStart(byte[] bytes, int afterColon, int end) {
        return afterColon < end && bytes[afterColon] == ' ' ? afterColon + 1 : afterColon;
    }
}
