package dev.chai.trace;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/**
 * Keeps the latest traces, bounded in number and in bytes. Runs that failed or had a tool time out may hold up to half
 * of each against newer runs that went well, so a flood of successes does not push them out.
 */
public final class InMemoryTraceRepository implements TraceRepository {

    /** The default bound on bytes. */
    public static final long DEFAULT_MAX_BYTES = 32L << 20;

    private record Kept(RunTrace trace, long bytes) {}

    private static final class Shelf {
        final Map<String, Kept> oldestFirst = new LinkedHashMap<>();
        long bytes;

        void put(RunTrace trace, long size) {
            Kept replaced = oldestFirst.put(trace.summary().runId(), new Kept(trace, size));
            bytes += size - (replaced == null ? 0 : replaced.bytes);
        }

        @Nullable
        Kept remove(String runId) {
            Kept removed = oldestFirst.remove(runId);
            bytes -= removed == null ? 0 : removed.bytes;
            return removed;
        }
    }

    private final int capacity;
    private final long maxBytes;
    private final Shelf troubled = new Shelf();
    private final Shelf others = new Shelf();

    /** Keeps at most {@code capacity} traces, whose estimated size on the heap is at most {@code maxBytes}. */
    public InMemoryTraceRepository(int capacity, long maxBytes) {
        Assert.isTrue(capacity >= 1, "capacity must be at least 1");
        Assert.isTrue(maxBytes >= 1, "max-size must be more than zero");
        this.capacity = capacity;
        this.maxBytes = maxBytes;
    }

    @Override
    public void add(RunTrace part) {
        String runId = part.summary().runId();
        long size = Fields.sizeOf(part.entries());
        synchronized (this) {
            Kept before = shelfOf(runId).remove(runId);
            RunTrace trace = before == null ? part : before.trace.join(part);
            RunSummary run = trace.summary();
            Shelf shelf = run.status() == RunSummary.Status.FAILED || run.toolTimeouts() > 0 ? troubled : others;
            shelf.put(trace, size + (before == null ? 0 : before.bytes));
            evict(shelf);
        }
    }

    @Override
    public synchronized void append(String runId, Map<String, Object> entry) {
        Shelf shelf = shelfOf(runId);
        Kept kept = shelf.oldestFirst.get(runId);
        if (kept != null) {
            List<Map<String, Object>> entries = new ArrayList<>(kept.trace.entries());
            entries.add(entry);
            shelf.put(new RunTrace(kept.trace.summary(), entries), kept.bytes + Fields.sizeOf(entry));
            evict(shelf);
        }
    }

    @Override
    public synchronized @Nullable RunTrace find(String runId) {
        Kept kept = shelfOf(runId).oldestFirst.get(runId);
        return kept == null ? null : kept.trace;
    }

    @Override
    public List<RunSummary> list(TraceQuery query) {
        List<Kept> all;
        synchronized (this) {
            all = new ArrayList<>(others.oldestFirst.values());
            all.addAll(troubled.oldestFirst.values());
        }
        return query.select(all.stream().map(kept -> kept.trace.summary()));
    }

    private Shelf shelfOf(String runId) {
        return troubled.oldestFirst.containsKey(runId) ? troubled : others;
    }

    private void evict(Shelf grown) {
        while (troubled.oldestFirst.size() + others.oldestFirst.size() > capacity
                || troubled.bytes + others.bytes > maxBytes) {
            boolean pastHalf = troubled.oldestFirst.size() > capacity / 2 || troubled.bytes > maxBytes / 2;
            Shelf shelf = pastHalf ? troubled : others;
            Shelf opposite = pastHalf ? others : troubled;
            // The trace that has just come goes last.
            if (shelf.oldestFirst.size() <= (shelf.equals(grown) ? 1 : 0) && !opposite.oldestFirst.isEmpty()) {
                shelf = opposite;
            }
            shelf.remove(shelf.oldestFirst.keySet().iterator().next());
        }
    }
}
