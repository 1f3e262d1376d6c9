package dev.chai.agent;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.chai.conversation.DecidedApproval;
import dev.chai.conversation.PendingApproval;
import dev.chai.model.FailureReason;
import dev.chai.model.Limit;
import dev.chai.tool.CallerContext;
import dev.chai.tool.ToolContext;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import reactor.core.Disposable;
import reactor.core.Disposables;
import reactor.core.publisher.BaseSubscriber;
import reactor.core.publisher.Mono;
import reactor.util.context.Context;

/** The life of one run around its {@link Loop}: admission, the run timeout, cancellation, and exactly one ending. */
final class Run<T> implements Startable {

    private static final Logger log = LoggerFactory.getLogger(Agent.class);

    private final RunState state;
    private final Caller caller;
    private final Mono<RunResult<T>> work;
    private final Ending ending = new Ending();
    private final Disposable.Composite timers = Disposables.composite();

    private Run(RunState state, Caller caller, Mono<RunResult<T>> work) {
        this.state = state;
        this.caller = caller;
        this.work = work;
    }

    /** Emits the first event at once, before any chance to cancel, so that every run that ends has begun. */
    static <T> Run<T> begin(Setup agent, RunRequest request, Output<T> output, Caller caller) {
        RunState state = RunState.fresh(agent, request, output.schema(), caller);
        state.emit(new RunEvent.RunStarted(state.info, state.transcript.input(), state.limits, state.watch.traceId()));
        return new Run<>(state, caller, new Loop<>(state, output, caller.live()).begin());
    }

    static <T> Run<T> resume(RunState state, List<DecidedApproval> decisions, Output<T> output, Caller caller) {
        state.emit(new RunEvent.RunResumed(state.info, decisions, state.watch.traceId()));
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
        } else if (parent != null && parent.isCancelled()) {
            stop(RunFailure.cancelledBy("the tool call that started it"));
        } else {
            timers.add(state.agent.scheduler().schedule(this::timeOut, state.timeoutAt - state.now(), NANOSECONDS));
            if (parent != null && caller.parent() == null) {
                parent.onCancel(() -> stop(RunFailure.cancelledBy("the tool call that started it")));
            }
            timers.add(state.journal.keepClaim(this::stop));
            // Reactor would log an error that reaches a subscriber after its cancel.
            CallerContext.withIdentity(caller.context(), work)
                    .doOnError(this::stop)
                    .onErrorComplete()
                    .subscribe(ending);
        }
    }

    @Override
    public void stop(Throwable cause) {
        if (state.end()) {
            ending.dispose();
            fail(cause);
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
        Limit.Value timeout = state.limits.value(Limit.RUN_TIMEOUT);
        String message = "Run timed out after " + timeout.amount() + "ms (run-timeout)";
        stop(new RunFailure(FailureReason.RUN_TIMEOUT, message, timeout, null));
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
        AgentError error = errorFor(cause);
        state.journal.abandon().subscribe(null, null, () -> finish(error.asEvent(state.info)));
    }

    private void finish(RunEvent.Terminal event) {
        timers.dispose();
        state.agent.activeRuns().remove(id(), this);
        try {
            state.watch.end(event);
        } catch (RuntimeException e) {
            log.warn("The observer of run {} failed", id(), e);
        }
        state.emit(event);
        state.agent.activeRuns().checkDrained();
    }

    private final class Ending extends BaseSubscriber<RunResult<T>> {

        @Override
        public Context currentContext() {
            return caller.context();
        }

        @Override
        protected void hookOnNext(RunResult<T> result) {
            if (state.end()) {
                conclude(result);
            }
        }
    }
}
