package dev.chai.agent.internal;

import dev.chai.agent.Agent;
import dev.chai.agent.AgentError;
import dev.chai.agent.RunEvent;
import dev.chai.agent.RunListener;
import dev.chai.agent.RunResult;
import dev.chai.internal.threads.Threads;
import dev.chai.model.FailureReason;
import dev.chai.tool.internal.execution.CallerContext;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import reactor.core.publisher.Flux;
import reactor.core.publisher.FluxSink;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;
import reactor.util.context.Context;
import reactor.util.context.ContextView;

/** Starts a run for a caller that blocks, subscribes or streams. The three differ only in what they do with the run's events. */
public final class RunLauncher {

    /** Makes a run that has not started. */
    @FunctionalInterface
    interface Launch {
        RunControl create(Caller caller);
    }

    private static final Logger log = LoggerFactory.getLogger(Agent.class);

    private RunLauncher() {}

    public static <T> RunResult<T> block(Launch launch) {
        if (Schedulers.isInNonBlockingThread()) {
            throw new IllegalStateException(
                    "generate blocks, which " + Thread.currentThread().getName()
                            + " must not do because it is an event loop. Use generateAsync or stream.");
        }
        CompletableFuture<RunResult<T>> end = new CompletableFuture<>();
        RunControl run = launch.create(
                Caller.capture(Context.empty(), false, caller -> ending(end::complete, end::completeExceptionally)));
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

    public static <T> Mono<RunResult<T>> result(Launch launch) {
        return Mono.create(sink -> {
            // Reactor would log an error that is signalled after a cancel.
            AtomicBoolean cancelled = new AtomicBoolean();
            RunListener listener = RunLauncher.<T>ending(sink::success, error -> {
                if (!cancelled.get()) {
                    sink.error(error);
                }
            });
            // A sub-agent's subscriber is Chai's own code, which must not wait behind the application's.
            RunControl run = sink.contextView().hasKey(AgentTool.Parent.class)
                    ? launch.create(Caller.capture(sink.contextView(), false, caller -> listener))
                    : new Subscriber(listener, () -> true).create(launch, sink.contextView(), false);
            sink.onCancel(() -> {
                cancelled.set(true);
                run.stop(RunFailure.cancelledBy("its subscriber"));
            });
            run.start();
        });
    }

    public static Flux<RunEvent> events(Launch launch) {
        return Flux.defer(() -> {
            AtomicReference<@Nullable RunControl> started = new AtomicReference<>();
            // The mailbox sends only what has been requested.
            Flux<RunEvent> events = Flux.create(
                    sink -> {
                        Subscriber subscriber = new Subscriber(
                                event -> send(event, sink),
                                () -> !sink.isCancelled() && sink.requestedFromDownstream() > 0);
                        sink.onRequest(demand -> subscriber.drain());
                        RunControl run = subscriber.create(launch, sink.contextView(), true);
                        started.set(run);
                        sink.onCancel(() -> {
                            subscriber.released.complete(true);
                            run.stop(RunFailure.cancelledBy("its subscriber"));
                        });
                        run.start();
                    },
                    FluxSink.OverflowStrategy.IGNORE);
            return FatalErrors.after(events, error -> {
                log.warn("A run's subscriber failed", error);
                Optional.ofNullable(started.get()).ifPresent(run -> run.stop(error));
            });
        });
    }

    private static void send(RunEvent event, FluxSink<RunEvent> sink) {
        sink.next(event);
        if (event instanceof RunEvent.Returned) {
            sink.complete();
        } else if (event instanceof RunEvent.Aborted aborted && !sink.isCancelled()) {
            sink.error(aborted.error());
        }
    }

    /** Passes a run's events to the code that has subscribed to the run. */
    private static final class Subscriber extends Mailbox {

        private final RunListener sink;
        private final BooleanSupplier demand;
        private volatile Context caller = Context.empty();
        final CompletableFuture<Boolean> released = new CompletableFuture<>();

        Subscriber(RunListener sink, BooleanSupplier demand) {
            super(Threads.SUBSCRIBERS);
            this.sink = sink;
            this.demand = demand;
        }

        RunControl create(Launch launch, ContextView context, boolean live) {
            Caller waiting = Caller.capture(context, live, captured -> {
                caller = captured;
                return event -> {
                    if (live || event instanceof RunEvent.Terminal) {
                        add(event);
                    }
                };
            });
            return launch.create(live ? waiting.withBacklog(released) : waiting);
        }

        @Override
        boolean hasDemand() {
            return demand.getAsBoolean();
        }

        /**
         * The last event is told as the caller. A run that is retried or chained from it captures this thread's
         * identity, which would otherwise be nobody's.
         */
        @Override
        void receive(RunEvent event) {
            try {
                if (event instanceof RunEvent.Terminal) {
                    released.complete(true);
                    CallerContext.runAs(caller, () -> sink.onEvent(event));
                } else {
                    sink.onEvent(event);
                }
            } catch (Throwable e) {
                log.warn("A subscriber failed on {} of run {}", event.type(), event.runId(), e);
            }
        }

        @Override
        public String toString() {
            return "A run's subscriber";
        }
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
