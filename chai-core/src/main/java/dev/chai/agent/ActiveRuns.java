package dev.chai.agent;

import dev.chai.internal.threads.Threads;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import reactor.core.publisher.Mono;

/** The runs in progress of the agents that share it, so that one can be cancelled by id or all shut down. */
public final class ActiveRuns {

    private static final Duration LAST_WORDS = Duration.ofMillis(600);

    private final Map<String, Startable> runs = new ConcurrentHashMap<>();
    private volatile CompletableFuture<Boolean> drained = new CompletableFuture<>();
    private final AtomicInteger awaited = new AtomicInteger();
    private volatile boolean refusing;

    /** How many runs are in progress. */
    public int count() {
        return runs.size();
    }

    /** Cancels a run as an operator, and says whether it was in progress. */
    public boolean cancel(String runId) {
        Startable run = runs.get(runId);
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
        return Mono.fromFuture(drained, true).timeout(LAST_WORDS, Mono.empty(), Threads.ENGINE);
    }

    /** A run is added before it asks {@link #refuses}, so that a shutdown either sees the run or is seen by it. */
    void add(String id, Startable run) {
        runs.put(id, run);
    }

    boolean refuses() {
        return refusing;
    }

    void remove(String id, Startable run) {
        runs.remove(id, run);
    }

    /** Has a shutdown wait, within its grace, for something that outlives its run. */
    void awaitAtShutdown(CompletableFuture<?> work) {
        awaited.incrementAndGet();
        var unused = work.whenComplete((result, failure) -> {
            awaited.decrementAndGet();
            checkDrained();
        });
    }

    void checkDrained() {
        if (refusing && runs.isEmpty() && awaited.get() == 0) {
            drained.complete(true);
        }
    }
}
