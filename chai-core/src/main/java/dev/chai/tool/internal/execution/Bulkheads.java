package dev.chai.tool.internal.execution;

import java.util.HashMap;
import java.util.IdentityHashMap;
import org.jspecify.annotations.Nullable;

/** The part of a {@code ToolExecutor} that jobs run on. Callbacks have their own threads, which stuck tools cannot take. */
public abstract class Bulkheads {

    protected static final int DEFAULT_THREADS = 200;
    protected static final int DEFAULT_QUEUE = 10_000;

    protected final Bulkhead tools;
    protected final Bulkhead callbacks;

    protected Bulkheads(int maxThreads, int queueCapacity, boolean virtual, @Nullable ClassLoader loader) {
        tools = new Bulkhead(maxThreads, queueCapacity, virtual, "chai-tool-", loader, new HashMap<>());
        // A callback's owner makes no promise that its equals is stable.
        callbacks =
                new Bulkhead(DEFAULT_THREADS, DEFAULT_QUEUE, virtual, "chai-check-", loader, new IdentityHashMap<>());
    }
}
