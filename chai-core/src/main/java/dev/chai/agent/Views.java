package dev.chai.agent;

import dev.chai.model.FailureReason;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import reactor.core.publisher.Flux;
import reactor.core.publisher.FluxSink;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;
import reactor.util.context.Context;

/** The blocking, asynchronous and streaming views of the one loop. They differ only in what they do with its events. */
final class Views {

    /** Makes a run that has not started. */
    @FunctionalInterface
    interface Launch {
        Startable create(Caller caller);
    }

    private Views() {}

    static <T> RunResult<T> block(Launch launch) {
        if (Schedulers.isInNonBlockingThread()) {
            throw new IllegalStateException(
                    "generate blocks, which " + Thread.currentThread().getName()
                            + " must not do because it is an event loop. Use generateAsync or stream.");
        }
        CompletableFuture<RunResult<T>> end = new CompletableFuture<>();
        Startable run = launch.create(
                Caller.capture(Context.empty(), false, ending(end::complete, end::completeExceptionally)));
        try {
            if (Thread.interrupted()) {
                throw new InterruptedException();
            }
            run.start();
            return end.get();
        } catch (ExecutionException e) {
            AgentError error = (AgentError) Objects.requireNonNull(e.getCause());
            // The caller's stack says more than that of the timer or event loop which made the error.
            throw (AgentError) error.fillInStackTrace();
        } catch (InterruptedException e) {
            RunFailure interrupted =
                    new RunFailure(FailureReason.CANCELLED, "The run was cancelled by an interrupt", null, e);
            run.stop(interrupted);
            Thread.currentThread().interrupt();
            throw run.errorFor(interrupted);
        }
    }

    static <T> Mono<RunResult<T>> result(Launch launch) {
        return Mono.create(sink -> {
            // Reactor logs an error that is signalled after a cancel, so this one is not.
            AtomicBoolean cancelled = new AtomicBoolean();
            RunListener listener = Views.<T>ending(sink::success, error -> {
                if (!cancelled.get()) {
                    sink.error(error);
                }
            });
            Startable run = launch.create(Caller.capture(sink.contextView(), false, listener));
            sink.onCancel(() -> {
                cancelled.set(true);
                run.stop(RunFailure.cancelledBy("its subscriber"));
            });
            run.start();
        });
    }

    static Flux<RunEvent> events(Launch launch) {
        // The outbox sends only what has been requested.
        return Flux.create(
                sink -> {
                    Startable run = launch.create(Caller.capture(sink.contextView(), true, new Outbox(sink)));
                    sink.onCancel(() -> run.stop(RunFailure.cancelledBy("its subscriber")));
                    run.start();
                },
                FluxSink.OverflowStrategy.IGNORE);
    }

    @SuppressWarnings("unchecked") // A run completes with a result of its own output type.
    private static <T> RunListener ending(Consumer<RunResult<T>> onResult, Consumer<AgentError> onError) {
        return event -> {
            if (event instanceof RunEvent.Returned returned) {
                onResult.accept((RunResult<T>) returned.result());
            } else if (event instanceof RunEvent.Aborted aborted) {
                onError.accept(aborted.error());
            }
        };
    }
}
