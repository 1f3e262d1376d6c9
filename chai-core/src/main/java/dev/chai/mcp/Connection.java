package dev.chai.mcp;

import dev.chai.internal.threads.Threads;
import io.modelcontextprotocol.modern.client.McpAsyncClient;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;
import reactor.core.publisher.Sinks;

/** Keeps one session with a server, and replaces it when a call finds it dead or hung. */
final class Connection {

    private final Callable<Channel> opener;
    private final Runnable release;
    private final Duration timeout;
    private final Sinks.Empty<Void> closing = Sinks.empty();

    // Guarded by this, so that calls which race share one attempt, and no process starts after close().
    private @Nullable CompletableFuture<Session> attempt;
    private boolean closed;

    // Starting a process blocks, so it has a lock of its own, which no event loop takes.
    private final Object opening = new Object();
    private volatile @Nullable Channel channel;

    /** {@code release} frees what the channels share, once the last channel has closed. */
    Connection(Callable<Channel> opener, Runnable release, Duration timeout) {
        this.release = release;
        this.opener = opener;
        this.timeout = timeout;
    }

    /** The connected client. A caller that cancels does not cancel the attempt, which other callers share. */
    Mono<McpAsyncClient> client() {
        return Mono.fromFuture(this::attempt, true).map(session -> session.client);
    }

    <T> Mono<T> withTimeout(Mono<T> step) {
        Mono<T> expired = Mono.error(() -> new IOException("it did not answer within " + timeout.toMillis() + "ms"));
        return step.timeout(timeout, expired, Threads.ENGINE);
    }

    /** Fails the work at {@link #close}, even if it waits on an earlier session. */
    <T> Mono<T> whileOpen(Mono<T> work) {
        return Mono.firstWithSignal(closing.asMono().then(Mono.<T>empty()), work);
    }

    void close() {
        boolean first;
        synchronized (this) {
            first = !closed;
            closed = true;
        }
        closing.tryEmitError(new IOException("the connection was closed"));
        synchronized (opening) {
            closeChannel().block();
            if (first) {
                release.run();
            }
        }
    }

    private synchronized CompletableFuture<Session> attempt() {
        if (closed) {
            return CompletableFuture.failedFuture(new IOException("the connection was closed"));
        }
        if (attempt == null || attempt.isCompletedExceptionally()) {
            attempt = start(connect());
        } else if (attempt.isDone() && !attempt.join().channel.isTrusted()) {
            attempt = start(attempt.join().confirm(timeout).switchIfEmpty(connect()));
        }
        return attempt;
    }

    private static CompletableFuture<Session> start(Mono<Session> session) {
        CompletableFuture<Session> started = new CompletableFuture<>();
        RequestTracker.untilDone(session).subscribe(started::complete, started::completeExceptionally);
        return started;
    }

    private Mono<Session> connect() {
        return Mono.fromCallable(this::replaceChannel)
                .subscribeOn(Threads.IO)
                .flatMap(opened -> withTimeout(Session.open(opened))
                        .doOnError(error -> opened.close().subscribe()));
    }

    private Channel replaceChannel() throws Exception {
        synchronized (opening) {
            // The old process may hold a lock or a port that the new one needs.
            closeChannel().block();
            synchronized (this) {
                if (closed) {
                    throw new IOException("the connection was closed");
                }
            }
            try {
                Channel opened = opener.call();
                channel = opened;
                return opened;
            } catch (Error e) {
                // Reactor would only log the Error, and the attempt would never end.
                throw new IOException(e);
            }
        }
    }

    private Mono<Void> closeChannel() {
        Channel last = channel;
        channel = null;
        return last == null ? Mono.empty() : last.close();
    }
}
