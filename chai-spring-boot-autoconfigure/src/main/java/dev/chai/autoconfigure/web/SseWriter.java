package dev.chai.autoconfigure.web;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.chai.internal.threads.Threads;
import jakarta.servlet.ServletOutputStream;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.ServletResponseWrapper;
import jakarta.servlet.WriteListener;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import org.reactivestreams.Subscription;
import org.springframework.http.codec.ServerSentEvent;
import org.springframework.web.context.request.async.AsyncRequestNotUsableException;
import org.springframework.web.context.request.async.DeferredResult;
import org.springframework.web.util.SseUtils;
import reactor.core.publisher.BaseSubscriber;

/**
 * Writes events to a servlet response while its connection can take them, and holds one event and no thread while it
 * cannot. Writes pass through the application's filters, which may block, so they run on a subscriber thread.
 */
final class SseWriter extends BaseSubscriber<ServerSentEvent<String>> implements Runnable {

    /** A write fits the container's buffer, so a filter may split a write without meeting a full connection halfway. */
    private static final int MAX_WRITE_BYTES = 4096;

    private static final int STEPS_PER_TURN = 32;

    private final OutputStream out;
    private final ServletOutputStream connection;
    private final DeferredResult<Void> end;
    private final AtomicInteger wakes = new AtomicInteger();

    private volatile boolean open;
    private volatile boolean closed;
    private volatile @Nullable ByteBuffer pending;
    private volatile @Nullable Runnable ending;
    private boolean unflushed;

    SseWriter(ServletResponse response, DeferredResult<Void> end) throws IOException {
        this.out = response.getOutputStream();
        // Many filters' streams only have stubs for isReady and setWriteListener.
        this.connection = unwrap(response).getOutputStream();
        this.end = end;
        end.onError(this::disconnect);
        end.onCompletion(this::close);
    }

    private static ServletResponse unwrap(ServletResponse response) {
        return response instanceof ServletResponseWrapper wrapper ? unwrap(wrapper.getResponse()) : response;
    }

    /** The container first calls back when the filters have returned, so no write races with their headers. */
    void listen() {
        try {
            connection.setWriteListener(new WriteListener() {
                @Override
                public void onWritePossible() {
                    open();
                }

                @Override
                public void onError(Throwable error) {
                    close();
                }
            });
        } catch (UnsupportedOperationException e) {
            // MockMvc's response takes no listener, and is always ready.
            open();
        }
    }

    @Override
    protected void hookOnSubscribe(Subscription subscription) {
        request(1);
    }

    @Override
    protected void hookOnNext(ServerSentEvent<String> event) {
        StringBuilder text = new StringBuilder(event.format());
        String data = event.data();
        if (data != null) {
            SseUtils.appendFieldValue("data", data, text);
            text.append('\n');
        }
        pending = ByteBuffer.wrap(text.append('\n').toString().getBytes(UTF_8));
        wake();
    }

    @Override
    protected void hookOnComplete() {
        ending = () -> end.setResult(null);
        wake();
    }

    @Override
    protected void hookOnError(Throwable error) {
        ending = () -> end.setErrorResult(error);
        wake();
    }

    private void open() {
        open = true;
        wake();
    }

    /** At most one turn is queued or running. */
    private void wake() {
        if (wakes.getAndIncrement() == 0) {
            Threads.SUBSCRIBERS.execute(this);
        }
    }

    /** Takes one turn, which is short so that a fast client leaves the thread to others too. */
    @Override
    public void run() {
        int seen = wakes.get();
        boolean more = true;
        try {
            for (int i = 0; more && i < STEPS_PER_TURN; i++) {
                more = step();
            }
        } catch (IOException e) {
            disconnect(e);
        } catch (RuntimeException | Error e) {
            if (!closed) {
                close();
                end.setErrorResult(e);
            }
        }
        if (more || wakes.addAndGet(-seen) != 0) {
            Threads.SUBSCRIBERS.execute(this);
        }
    }

    /** Returns whether any work was done. The ending also waits for a ready connection, or the container would block. */
    private boolean step() throws IOException {
        if (!open || closed || !connection.isReady()) {
            return false;
        }
        // The ending is read first, so that the last event cannot arrive unseen between the two reads.
        Runnable last = ending;
        ByteBuffer event = pending;
        if (unflushed) {
            unflushed = false;
            out.flush();
        } else if (event != null) {
            write(event);
        } else if (last != null) {
            close();
            last.run();
        } else {
            return false;
        }
        return true;
    }

    private void write(ByteBuffer event) throws IOException {
        int length = Math.min(event.remaining(), MAX_WRITE_BYTES);
        out.write(event.array(), event.arrayOffset() + event.position(), length);
        event.position(event.position() + length);
        unflushed = true;
        if (!event.hasRemaining()) {
            pending = null;
            request(1);
        }
    }

    /** MVC takes this exception for a client that has gone, and neither logs the exception nor tries to answer. */
    private void disconnect(Throwable cause) {
        close();
        end.setErrorResult(new AsyncRequestNotUsableException("The client left or stopped reading", cause));
    }

    private void close() {
        closed = true;
        cancel();
    }
}
