package dev.chai.agent;

import dev.chai.conversation.ConversationStore;
import dev.chai.conversation.DecidedApproval;
import dev.chai.conversation.PendingApproval;
import dev.chai.conversation.Turn;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import org.springframework.util.Assert;
import reactor.core.publisher.Mono;

/**
 * Takes over a paused run and continues it. Until that succeeds there is no run here, so only the caller hears of a
 * refusal: the trace belongs to whoever won.
 */
final class Resumption<T> implements Startable {

    private final Setup agent;
    private final ConversationStore store;
    private final String runId;
    private final String holder;
    private final Map<String, Decision> decisions;
    private final Output<T> output;
    private final Caller caller;
    private final CompletableFuture<Throwable> stopped = new CompletableFuture<>();

    Resumption(
            Setup agent,
            ConversationStore store,
            String runId,
            Map<String, Decision> decisions,
            Output<T> output,
            Caller caller) {
        this.agent = agent;
        this.store = store;
        this.runId = runId;
        this.holder = agent.runIds().next();
        this.decisions = decisions;
        this.output = output;
        this.caller = caller;
    }

    @Override
    public void start() {
        // Under an id of its own, so that a shutdown waits for it and it takes no running run's place.
        agent.activeRuns().add(holder, this);
        Throwable refusal = agent.activeRuns().refuses() ? RunFailure.shuttingDown() : stopped.getNow(null);
        if (refusal != null) {
            refuse(refusal);
            return;
        }
        Turn turn = store.turn(agent.settings().name(), runId, holder);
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
        // Inside the store's transaction, where throwing leaves the approval pending.
        Assert.state(!stopped.isDone(), "The resume was cancelled");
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
        leave();
    }

    private void refuse(Throwable cause) {
        RunInfo info = new RunInfo(runId, agent.settings().name(), agent.clock().instant(), 0, null, null);
        leave();
        caller.tell(errorFor(stopped.getNow(cause)).asEvent(info));
    }

    private void leave() {
        agent.activeRuns().remove(holder, this);
        agent.activeRuns().checkDrained();
    }
}
