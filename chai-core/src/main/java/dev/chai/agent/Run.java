package dev.chai.agent;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.chai.conversation.Checkpoint;
import dev.chai.conversation.DecidedApproval;
import dev.chai.conversation.PendingApproval;
import dev.chai.internal.threads.Threads;
import dev.chai.model.FailureReason;
import dev.chai.model.Limit;
import dev.chai.model.MemoryLimit;
import dev.chai.tool.CallerContext;
import dev.chai.tool.ToolContext;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import reactor.core.Disposable;
import reactor.core.Disposables;
import reactor.core.publisher.BaseSubscriber;
import reactor.core.publisher.Mono;
import reactor.util.context.Context;

/** The life of one run around its {@link Loop}: admission, the run timeout, cancellation, and exactly one ending. */
final class Run<T> implements Startable {

    /** How long a failure waits to be stored before its caller hears of it. The write goes on. */
    private static final Duration STORE_GRACE = Duration.ofMillis(250);

    /** A subscriber that has neither read nor cancelled for this long may have been dropped, and its events with it. */
    private static final Duration MAX_BACKLOG = Duration.ofMinutes(10);

    private final RunState state;
    private final Caller caller;
    private final Mono<RunResult<T>> work;
    private final Ending ending = new Ending();
    private final Disposable.Composite timers = Disposables.composite();

    // The run timeout can still come while the result is being stored, and races with the store for these.
    private final AtomicBoolean failing = new AtomicBoolean();
    private final AtomicBoolean finished = new AtomicBoolean();

    private Run(RunState state, Caller caller, Mono<RunResult<T>> work) {
        this.state = state;
        this.caller = caller;
        this.work = work;
        state.onFatal = this::stop;
        state.agent.runsInProgress().incrementAndGet();
        var unused = state.events.heard.thenRun(this::releaseMemory);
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

    /** Events that wait for a listener or a subscriber hold the run's content, so they count until they are taken. */
    private void releaseMemory() {
        MemoryLimit.Account memory = state.memory;
        AtomicInteger agentsRuns = state.agent.runsInProgress();
        CompletableFuture<Boolean> due = new CompletableFuture<>();
        var unused = due.thenRun(() -> {
            memory.close();
            agentsRuns.decrementAndGet();
        });
        CompletableFuture<?> backlog = caller.backlog();
        if (backlog == null) {
            due.complete(true);
            return;
        }
        Disposable forgotten = Threads.ENGINE.schedule(() -> due.complete(true), MAX_BACKLOG.toNanos(), NANOSECONDS);
        unused = backlog.thenRun(() -> {
            forgotten.dispose();
            due.complete(true);
        });
    }

    private long inputLength() {
        Checkpoint.Settings settings = state.settings;
        long length = MemoryLimit.lengthOf(state.transcript.messages());
        for (String value : settings.context().values()) {
            length += value.length();
        }
        return length
                + (settings.instructions() == null ? 0 : settings.instructions().length());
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
        } else if (state.info.resumes() == 0 && !state.memory.tryOpen(inputLength(), state.agent.isBusy())) {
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
        // The run may have its result already, and be waiting for the store.
        fail(failure);
    }

    /** The result is stored before anyone hears of it, and a cancel can no longer come between. */
    private void conclude(RunResult<T> result) {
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
        active.awaitAtShutdown(CompletableFuture.allOf(state.events.heard, state.events.told));
        active.remove(id(), this);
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
