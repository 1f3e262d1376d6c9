package dev.chai.agent.internal;

import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;

/** The part of {@code ActiveRuns} that runs register with. */
public abstract class RunRegistry {

    protected final Map<String, RunControl> runs = new ConcurrentHashMap<>();
    protected volatile CompletableFuture<Boolean> drained = new CompletableFuture<>();
    protected volatile boolean refusing;
    private final AtomicInteger awaited = new AtomicInteger();

    /** A run is added before it asks {@link #refuses}, so that a shutdown either sees the run or is seen by it. */
    void add(String id, RunControl run) {
        runs.put(id, run);
    }

    boolean refuses() {
        return refusing;
    }

    void remove(String id, RunControl run) {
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

    protected void checkDrained() {
        if (refusing && runs.isEmpty() && awaited.get() == 0) {
            drained.complete(true);
        }
    }
}
