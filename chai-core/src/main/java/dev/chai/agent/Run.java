package dev.chai.agent;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.chai.model.FailureReason;
import dev.chai.model.Limit;
import dev.chai.tool.CallerContext;
import dev.chai.tool.ToolContext;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import reactor.core.Disposable;
import reactor.core.Disposables;
import reactor.core.publisher.BaseSubscriber;
import reactor.util.context.Context;
import reactor.util.context.ContextView;

/** The life of one run around its {@link Loop}: admission, the run timeout, cancellation, and exactly one ending. */
final class Run<T> {

    private static final Logger log = LoggerFactory.getLogger(Agent.class);
    private static final AtomicBoolean warnedOfTransaction = new AtomicBoolean();

    private final Setup agent;
    private final Context context;
    private final @Nullable ToolContext parent;
    private final RunState state;
    private final Loop<T> loop;
    private final Ending ending = new Ending();
    private final Disposable.Swap timer = Disposables.swap();

    Run(Setup agent, RunRequest request, Output<T> output, ContextView subscriber, boolean live, RunListener caller) {
        this.agent = agent;
        this.context = CallerContext.capture(subscriber);
        this.parent = context.getOrDefault(ToolContext.class, null);
        RunInfo info = new RunInfo(
                agent.runIds().next(),
                agent.settings().name(),
                agent.clock().instant(),
                parent == null ? null : parent.runId());
        this.state = new RunState(
                agent,
                info,
                request,
                new Events(agent.listeners(), caller),
                agent.observer().start(info, context));
        this.loop = new Loop<>(state, output, live);
        if (!warnedOfTransaction.get()
                && CallerContext.inTransaction(subscriber)
                && warnedOfTransaction.compareAndSet(false, true)) {
            log.warn(
                    "Run {} of agent \"{}\" started inside a transaction. That holds a database connection while the"
                            + " model answers, and tools do not take part in it. This is logged once.",
                    info.runId(),
                    info.agent());
        }
    }

    String id() {
        return state.info.runId();
    }

    /** Emits the first event. It comes before any chance to cancel, so that every run that ends has begun. */
    Run<T> announce() {
        state.emit(new RunEvent.RunStarted(state.info, state.input, state.limits, state.watch.traceId()));
        return this;
    }

    void start() {
        boolean admitted = agent.activeRuns().add(this, parent != null);
        if (state.hasEnded()) {
            agent.activeRuns().remove(this);
            agent.activeRuns().checkDrained();
        } else if (!admitted) {
            stop(new RunFailure(FailureReason.SHUTTING_DOWN, "The application is shutting down and takes no new runs"));
        } else if (parent != null && parent.isCancelled()) {
            cancel("the tool call that started it");
        } else {
            Limit.Value timeout = state.limits.value(Limit.RUN_TIMEOUT);
            timer.update(agent.scheduler().schedule(() -> stop(timedOut(timeout)), timeout.amount(), MILLISECONDS));
            // Reactor would log an error that reaches a subscriber after its cancel.
            CallerContext.withIdentity(context, loop.run())
                    .doOnError(this::stop)
                    .onErrorComplete()
                    .subscribe(ending);
        }
    }

    void cancel(String by) {
        if (!state.hasEnded()) {
            stop(new RunFailure(FailureReason.CANCELLED, "The run was cancelled by " + by));
        }
    }

    /** Ends the run without an answer, unless it has ended. It closes the connection and stops the tools. */
    void stop(Throwable cause) {
        if (state.end()) {
            ending.dispose();
            AgentError error = errorFor(cause);
            finish(
                    error.reason() == FailureReason.CANCELLED
                            ? new RunEvent.RunCancelled(state.info, error)
                            : new RunEvent.RunFailed(state.info, error));
        }
    }

    AgentError errorFor(Throwable cause) {
        return new AgentError(id(), cause, state.transcript.progress());
    }

    static @Nullable AgentError errorOf(RunEvent.Terminal event) {
        if (event instanceof RunEvent.RunFailed failed) {
            return failed.error();
        }
        return event instanceof RunEvent.RunCancelled cancelled ? cancelled.error() : null;
    }

    private void finish(RunEvent.Terminal event) {
        timer.dispose();
        agent.activeRuns().remove(this);
        try {
            state.watch.end(event);
        } catch (RuntimeException e) {
            log.warn("The observer of run {} failed", id(), e);
        }
        state.emit(event);
        agent.activeRuns().checkDrained();
    }

    private static RunFailure timedOut(Limit.Value timeout) {
        return new RunFailure(
                FailureReason.RUN_TIMEOUT,
                "Run timed out after " + timeout.amount() + "ms (run-timeout)",
                timeout,
                null);
    }

    private final class Ending extends BaseSubscriber<RunResult<T>> {

        @Override
        public Context currentContext() {
            return context;
        }

        @Override
        protected void hookOnNext(RunResult<T> result) {
            if (state.end()) {
                finish(new RunEvent.RunCompleted(state.info, result));
            }
        }
    }
}
