package dev.chai.agent;

import dev.chai.agent.internal.RunControl;
import dev.chai.agent.internal.RunFailure;
import dev.chai.agent.internal.RunRegistry;
import dev.chai.internal.threads.Threads;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import reactor.core.publisher.Mono;

/** The runs in progress of the agents that share it, so that one can be cancelled by id or all shut down. */
public final class ActiveRuns extends RunRegistry {

    private static final Duration CANCEL_GRACE = Duration.ofMillis(600);

    /** How many runs are in progress. */
    public int count() {
        return runs.size();
    }

    /** Cancels a run as an operator, and says whether it was in progress. */
    public boolean cancel(String runId) {
        RunControl run = runs.get(runId);
        if (run != null) {
            run.stop(RunFailure.cancelledBy("an operator"));
        }
        return run != null;
    }

    /**
     * On subscription, refuses new runs with {@code SHUTTING_DOWN}, gives those in progress {@code grace} to end,
     * cancels the rest, and then completes.
     */
    public Mono<Void> shutdown(Duration grace) {
        return Mono.defer(() -> {
            refusing = true;
            checkDrained();
            return Mono.fromFuture(drained, true)
                    .timeout(grace, Mono.defer(this::cancelAll), Threads.ENGINE)
                    .then();
        });
    }

    /** Takes new runs again after a shutdown, as when a stopped application context is restarted. */
    public void reopen() {
        drained = new CompletableFuture<>();
        refusing = false;
    }

    /** Cancelled runs get a moment to be stored and to tell their listeners. */
    private Mono<Boolean> cancelAll() {
        runs.values().forEach(run -> run.stop(RunFailure.cancelledBy("the application's shutdown")));
        return Mono.fromFuture(drained, true).timeout(CANCEL_GRACE, Mono.empty(), Threads.ENGINE);
    }
}
