package dev.chai.agent;

import dev.chai.conversation.DecidedApproval;
import dev.chai.conversation.PendingApproval;
import dev.chai.conversation.Turn;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import reactor.core.publisher.Mono;

/**
 * Takes over a paused run and continues it. Until that succeeds there is no run here, so only the caller hears of a
 * refusal: the trace belongs to whoever won.
 */
final class Resumption<T> implements Startable {

    private final Setup agent;
    private final String runId;
    private final Map<String, Decision> decisions;
    private final Output<T> output;
    private final Caller caller;
    private final CompletableFuture<Throwable> stopped = new CompletableFuture<>();

    Resumption(Setup agent, String runId, Map<String, Decision> decisions, Output<T> output, Caller caller) {
        this.agent = agent;
        this.runId = runId;
        this.decisions = decisions;
        this.output = output;
        this.caller = caller;
    }

    @Override
    public void start() {
        Throwable refusal = agent.activeRuns().refuses() ? RunFailure.shuttingDown() : stopped.getNow(null);
        if (refusal != null) {
            refuse(refusal);
            return;
        }
        Turn turn = agent.requireStore()
                .turn(agent.settings().name(), runId, agent.runIds().next());
        turn.resume(decisions.keySet(), this::decided).subscribe(resumed -> proceed(turn, resumed), this::refuse);
    }

    @Override
    public void stop(Throwable cause) {
        stopped.complete(cause);
    }

    @Override
    public AgentError errorFor(Throwable cause) {
        return new AgentError(runId, cause, AgentError.Progress.NONE);
    }

    private DecidedApproval decided(PendingApproval call) {
        Decision decision = Objects.requireNonNull(decisions.get(call.callId()));
        return new DecidedApproval(
                call,
                decision.approved(),
                decision.approver(),
                decision.reason(),
                agent.clock().instant());
    }

    private void proceed(Turn turn, Turn.Resumed resumed) {
        RunState state = RunState.restored(agent, runId, turn, resumed, output.schema(), caller);
        Run<T> run = Run.resume(state, resumed.decisions(), output, caller);
        Mono.fromFuture(stopped).subscribe(run::stop);
        run.start();
    }

    private void refuse(Throwable cause) {
        RunInfo info = new RunInfo(runId, agent.settings().name(), agent.clock().instant(), 0, null, null);
        caller.tell(errorFor(cause).asEvent(info));
    }
}
