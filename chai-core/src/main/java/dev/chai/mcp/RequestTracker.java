package dev.chai.mcp;

import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;
import reactor.core.publisher.Sinks;
import reactor.util.context.Context;
import reactor.util.context.ContextView;

/**
 * Tracks whether a call has gone to the server, and how to cancel it there. Cancelling a subscription would tell
 * neither, and would lose a late reply. The tracker passes through the SDK's client to the channel in Reactor's
 * context.
 */
final class RequestTracker {

    private final BooleanSupplier stopped;
    private final Sinks.Empty<Void> failure = Sinks.empty();

    // Guarded by this, so that a stop either keeps a request back or finds it sent.
    private int requests;
    private @Nullable Runnable cancel;

    RequestTracker(BooleanSupplier stopped) {
        this.stopped = stopped;
    }

    /** Tracks one of Chai's own requests, which are never stopped and need no late reply. */
    static <T> Mono<T> untilDone(Mono<T> work) {
        return Mono.defer(() -> new RequestTracker(() -> false).track(work));
    }

    static RequestTracker of(ContextView context) {
        return context.get(RequestTracker.class);
    }

    <T> Mono<T> track(Mono<T> work) {
        return Mono.firstWithSignal(failure.asMono().then(Mono.<T>empty()), work)
                .contextWrite(Context.of(RequestTracker.class, this));
    }

    /** Called just before a channel writes a request. On false, the channel must not write the request. */
    synchronized boolean begin(Runnable cancelAtServer) {
        if (isStopped()) {
            return false;
        }
        requests++;
        cancel = cancelAtServer;
        return true;
    }

    /** The server turned the last request away without looking at it. */
    synchronized void refused() {
        requests--;
        cancel = null;
    }

    synchronized boolean wasSent() {
        return requests > 0;
    }

    boolean isStopped() {
        return stopped.getAsBoolean();
    }

    /** Tells the server of the stop, or ends the work if no request has reached the server. */
    void cancel() {
        Runnable atServer;
        synchronized (this) {
            atServer = cancel;
        }
        if (atServer == null) {
            giveUp();
        } else {
            atServer.run();
        }
    }

    void giveUp() {
        fail(new CancellationException());
    }

    /** Fails the work, even with an {@link Error}, which Reactor would throw past the waiting subscribers. */
    void fail(Throwable error) {
        failure.tryEmitError(error);
    }
}
