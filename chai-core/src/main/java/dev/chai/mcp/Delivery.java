package dev.chai.mcp;

import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;
import reactor.core.publisher.Sinks;
import reactor.util.context.Context;
import reactor.util.context.ContextView;

/**
 * Whether a call has gone to the server, and how to cancel it there. Cancelling a subscription could say neither, and
 * would lose a late reply. It reaches the channel through the SDK's client in Reactor's context.
 */
final class Delivery {

    private final BooleanSupplier stopped;
    private final Sinks.Empty<Void> failure = Sinks.empty();

    // Guarded by this, so that a stop either keeps a request back or finds it sent.
    private int requests;
    private @Nullable Runnable cancel;

    Delivery(BooleanSupplier stopped) {
        this.stopped = stopped;
    }

    /** For Chai's own requests, which are never stopped and need no late reply. */
    static <T> Mono<T> untilDone(Mono<T> work) {
        return Mono.defer(() -> new Delivery(() -> false).track(work));
    }

    static Delivery of(ContextView context) {
        return context.get(Delivery.class);
    }

    <T> Mono<T> track(Mono<T> work) {
        return Mono.firstWithSignal(failure.asMono().then(Mono.<T>empty()), work)
                .contextWrite(Context.of(Delivery.class, this));
    }

    /** A channel calls this just before it writes a request, and must not write it if the answer is false. */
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

    /** Tells the server of the stop, or ends the work if the server does not have it. */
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

    /** Also for an {@link Error} that Reactor throws past its subscribers, which would otherwise wait for a timer. */
    void fail(Throwable error) {
        failure.tryEmitError(error);
    }
}
