package dev.chai.agent;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.chai.conversation.DecidedApproval;
import dev.chai.conversation.PendingApproval;
import dev.chai.model.FailureReason;
import dev.chai.model.Limit;
import dev.chai.model.MemoryLimit;
import dev.chai.tool.CallerContext;
import dev.chai.tool.ToolContext;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import reactor.core.Disposable;
import reactor.core.Disposables;
import reactor.core.publisher.BaseSubscriber;
import reactor.core.publisher.Mono;
import reactor.util.context.Context;

/** The life of one run around its {@link Loop}: admission, the run timeout, cancellation, and exactly one ending. */
final class Run<T> implements Startable {

    /** How long a failure waits to be stored before its caller hears of it. The write goes on. */
    private static final Duration STORE_GRACE = Duration.ofMillis(250);

    private final RunState state;
    private final Caller caller;
    private final Mono<RunResult<T>> work;
    private final Ending ending = new Ending();
    private final Disposable.Composite timers = Disposables.composite();

    // The run timeout can still come while the result is being stored, and races with the store for these.
    private final AtomicBoolean failing = new AtomicBoolean();
    private final AtomicBoolean finished = new AtomicBoolean();

    private volatile boolean concluding;

    private Run(RunState state, Caller caller, Mono<RunResult<T>> work) {
        this.state = state;
        this.caller = caller;
        this.work = work;
        state.onFatal = this::stop;
        state.agent.runsInProgress().incrementAndGet();
        // A listener that is stuck holds the run's events, and so its memory.
        var unused = state.events.heard.thenRun(state.memory::close);
    }

    static <T> Run<T> begin(Setup agent, RunRequest request, Output<T> output, Caller caller) {
        RunState state = RunState.fresh(agent, request, output.schema(), caller);
        if (!state.guards.cover(Guardrail.Stage.INPUT)) {
            state.announce();
        }
        return new Run<>(state, caller, new Loop<>(state, output, caller.live()).begin());
    }

    static <T> Run<T> resume(RunState state, List<DecidedApproval> decisions, Output<T> output, Caller caller) {
        state.events.begin(new RunEvent.RunResumed(state.info, decisions, state.watch.traceId()));
        return new Run<>(state, caller, new Loop<>(state, output, caller.live()).resume(decisions));
    }

    private String id() {
        return state.info.runId();
    }

    @Override
    public void start() {
        ActiveRuns active = state.agent.activeRuns();
        ToolContext parent = caller.toolCall();
        active.add(id(), this);
        if (state.hasEnded()) {
            active.remove(id(), this);
            active.checkDrained();
        } else if (active.refuses() && parent == null && state.info.resumes() == 0) {
            // A nested run is part of one in progress, and a resumed one has already used up its approval.
            stop(RunFailure.shuttingDown());
        } else if (parent != null && CallerContext.isHalted(parent)) {
            stop(RunFailure.cancelledBy("the tool call that started it"));
        } else if (state.info.resumes() == 0
                && !state.memory.tryOpen(MemoryLimit.lengthOf(state.transcript.messages()), state.agent.isBusy())) {
            stop(new RunFailure(FailureReason.OVERLOADED, state.memory.refusal("this run")));
        } else {
            timers.add(state.agent.scheduler().schedule(this::timeOut, state.timeoutAt - state.now(), NANOSECONDS));
            if (parent != null) {
                timers.add(CallerContext.whenHalted(parent)
                        .subscribe(halted -> stop(RunFailure.cancelledBy("the tool call that started it"))));
            }
            timers.add(state.journal.keepClaim(this::stop));
            try {
                // Reactor would log an error that reaches a subscriber after its cancel.
                FatalErrors.after(CallerContext.withIdentity(caller.context(), work), this::stop)
                        .doOnError(this::stop)
                        .onErrorComplete()
                        .subscribe(ending);
            } catch (Error e) {
                stop(e);
            }
        }
    }

    @Override
    public void stop(Throwable cause) {
        if (state.end()) {
            try {
                ending.dispose();
            } finally {
                fail(cause);
            }
        }
    }

    @Override
    public AgentError errorFor(Throwable cause) {
        AgentError.Progress progress = state.transcript.progress();
        boolean unchecked = state.guards.cover(Guardrail.Stage.OUTPUT);
        return new AgentError(
                id(), cause, unchecked ? new AgentError.Progress("", progress.usage(), progress.messages()) : progress);
    }

    private void timeOut() {
        RunFailure failure = RunFailure.timedOut(state.limits.value(Limit.RUN_TIMEOUT));
        stop(failure);
        if (concluding) {
            fail(failure);
        }
    }

    /** The result is stored before anyone hears of it, and a cancel can no longer come between. */
    private void conclude(RunResult<T> result) {
        concluding = true;
        state.journal.close(result).subscribe(null, this::fail, () -> {
            if (result.status() == RunResult.Status.COMPLETED) {
                finish(new RunEvent.RunCompleted(state.info, result));
                return;
            }
            for (PendingApproval approval : state.approvals.newlyPending()) {
                state.emit(new RunEvent.ApprovalRequested(state.info, state.step, approval));
            }
            finish(new RunEvent.RunPaused(state.info, result));
        });
    }

    private void fail(Throwable cause) {
        if (finished.get() || !failing.compareAndSet(false, true)) {
            return;
        }
        RunEvent.Terminal event = errorFor(cause).asEvent(state.info);
        Mono<Void> stored = state.journal.abandon();
        if (stored == null) {
            finish(event);
        } else {
            stored.timeout(STORE_GRACE, Mono.empty(), state.agent.scheduler())
                    .subscribe(null, null, () -> finish(event));
        }
    }

    private void finish(RunEvent.Terminal event) {
        if (!finished.compareAndSet(false, true)) {
            return;
        }
        timers.dispose();
        ActiveRuns active = state.agent.activeRuns();
        active.awaitAtShutdown(state.events.told);
        active.remove(id(), this);
        state.agent.runsInProgress().decrementAndGet();
        state.announce();
        state.watch.end(event);
        state.emit(event);
    }

    private final class Ending extends BaseSubscriber<RunResult<T>> {

        @Override
        public Context currentContext() {
            return caller.context();
        }

        @Override
        protected void hookOnNext(RunResult<T> result) {
            if (state.end()) {
                try {
                    conclude(result);
                } catch (RuntimeException | Error e) {
                    fail(e);
                }
            }
        }
    }
}
