package dev.chai.mcp;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.chai.mcp.MessageBuffer.Unreadable;
import io.modelcontextprotocol.modern.JsonRpc.JSONRPCMessage;
import java.io.ByteArrayOutputStream;
import java.time.Duration;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Finds the messages in an HTTP response, which is one message or a stream of server-sent events. Spring's decoders would
 * buffer each response on their own, outside the bound that {@link MessageBuffer} keeps on all responses.
 */
final class ResponseReader implements AutoCloseable {

    /** Where a stream that ended early can be taken up again, and when. */
    static final class ResumePoint {
        volatile @Nullable String eventId;
        volatile Duration retry = Duration.ofSeconds(1);
    }

    private static final int MAX_FIELD_BYTES = 4096;
    private static final byte[] LINE_BREAK = {'\n'};

    private final boolean events;
    private final ResumePoint resumePoint;
    private final Consumer<JSONRPCMessage> receiver;

    // The line so far, unless it holds data.
    private final ByteArrayOutputStream field = new ByteArrayOutputStream();
    private boolean inData;
    private boolean afterCarriageReturn;
    private String type = "";
    private @Nullable String id;

    // Guarded by this, so that no buffer is opened after a close from another thread.
    private MessageBuffer message = new MessageBuffer();
    private boolean closed;

    ResponseReader(boolean events, ResumePoint resumePoint, Consumer<JSONRPCMessage> receiver) {
        this.events = events;
        this.resumePoint = resumePoint;
        this.receiver = receiver;
    }

    void read(byte[] chunk) throws Unreadable {
        if (!events) {
            data(chunk, 0, chunk.length);
            return;
        }
        int start = 0;
        for (int i = 0; i < chunk.length; i++) {
            byte next = chunk[i];
            if (next == '\r' || next == '\n') {
                if (inData) {
                    data(chunk, start, i);
                }
                if (next == '\r' || !afterCarriageReturn) {
                    endLine();
                }
            } else if (!inData && field.size() < MAX_FIELD_BYTES) {
                field.write(next);
                inData = next == ':' && field.size() <= 8 && line().equals("data:");
                start = i + 1;
            }
            afterCarriageReturn = next == '\r';
        }
        if (inData) {
            data(chunk, start, chunk.length);
        }
    }

    /** Passes on the only message, or a last event that lacks its blank line. */
    void finish() throws Unreadable {
        endLine();
        endEvent();
    }

    @Override
    public synchronized void close() {
        closed = true;
        message.close();
    }

    private void endLine() throws Unreadable {
        String line = line();
        String value = line.substring(line.indexOf(':') + 1).strip();
        field.reset();
        if (inData) {
            inData = false;
            data(LINE_BREAK, 0, 1);
        } else if (line.isEmpty()) {
            endEvent();
        } else if (line.startsWith("event:")) {
            type = value;
        } else if (line.startsWith("id:")) {
            id = value;
        } else if (line.startsWith("retry:") && value.matches("\\d{1,9}")) {
            resumePoint.retry = Duration.ofMillis(Integer.parseInt(value));
        }
    }

    private void endEvent() throws Unreadable {
        if (id != null) {
            resumePoint.eventId = id;
        }
        boolean wanted = type.isEmpty() || type.equals("message");
        type = "";
        MessageBuffer whole = current();
        if (wanted && !whole.start().isBlank()) {
            whole.parse(receiver);
        }
        renew();
    }

    private synchronized void data(byte[] chunk, int from, int to) throws Unreadable {
        // What follows the reply must not fail its call.
        if (!closed) {
            message.append(chunk, from, to);
            message.check();
        }
    }

    /** A stream may begin with a byte order mark. */
    private String line() {
        return field.toString(UTF_8).replace("\uFEFF", "");
    }

    private synchronized MessageBuffer current() {
        return message;
    }

    private synchronized void renew() {
        message.close();
        if (!closed) {
            message = new MessageBuffer();
        }
    }
}
