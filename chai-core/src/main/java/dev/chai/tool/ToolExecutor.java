package dev.chai.tool;

import dev.chai.tool.internal.execution.Bulkheads;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The bounded threads and queue on which tools run. Each tool has a share of the threads, so one that is stuck cannot
 * starve the rest. Agents may share an executor. Its threads never keep the JVM alive.
 */
public final class ToolExecutor extends Bulkheads implements AutoCloseable {

    // The shared executor outlives any application, so it must not keep the class loader of the first one to use it.
    private static final ToolExecutor SHARED =
            new ToolExecutor(DEFAULT_THREADS, DEFAULT_QUEUE, false, ToolExecutor.class.getClassLoader());

    /**
     * The executor's load at one moment.
     *
     * @param abandoned calls and checks that nobody waits for any more, but whose work has not ended
     * @param rejected calls refused so far because the queue was full
     */
    public record Stats(int busyThreads, int maxThreads, int queued, int queueCapacity, int abandoned, long rejected) {}

    /** A call that went on after its timeout or its run's cancellation. */
    public record Abandoned(String runId, String tool, String callId, Instant since) {}

    /**
     * Makes an executor, which starts threads only as calls need them.
     *
     * @param virtualThreads needs Java 21; the limits hold all the same
     */
    public ToolExecutor(int maxThreads, int queueCapacity, boolean virtualThreads) {
        this(maxThreads, queueCapacity, virtualThreads, Thread.currentThread().getContextClassLoader());
    }

    private ToolExecutor(int maxThreads, int queueCapacity, boolean virtualThreads, @Nullable ClassLoader loader) {
        super(maxThreads, queueCapacity, virtualThreads, loader);
    }

    /** The executor of agents that are given none: 200 threads and a queue of 10,000. Closing it does nothing. */
    public static ToolExecutor shared() {
        return SHARED;
    }

    public Stats stats() {
        return tools.stats(callbacks.stats(0).abandoned());
    }

    /** The abandoned calls, oldest first, up to the latest thousand and as many checks. */
    public List<Abandoned> abandoned() {
        return Stream.concat(tools.abandoned().stream(), callbacks.abandoned().stream())
                .sorted(Comparator.comparing(Abandoned::since))
                .toList();
    }

    /** Refuses further calls and lets idle threads end. Running calls end with their runs. */
    @Override
    public void close() {
        if (!equals(SHARED)) {
            tools.close();
            callbacks.close();
        }
    }
}
