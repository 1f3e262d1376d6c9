package dev.chai.trace;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.chai.trace.TraceTables.Row;
import java.time.Duration;
import java.time.InstantSource;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadFactory;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.core.NestedExceptionUtils;

/** Writes rows in batches on its own thread, and deletes expired rows. A row stays queued until it is committed. */
final class TraceWriter {

    private static final Logger log = LoggerFactory.getLogger(JdbcTraceRepository.class);

    private static final long MAX_QUEUED_BYTES = 32L << 20;
    private static final int ROW_BYTES = 1024;
    private static final int BATCH = 200;
    private static final long WRITE_EVERY_MILLIS = 200;
    private static final long PURGE_EVERY_MILLIS = 60_000;

    private record Queued(Row row, long bytes) {}

    private final TraceTables tables;
    private final Duration retention;
    private final InstantSource clock;
    private final ScheduledExecutorService thread;
    private final Deque<Queued> queue = new ArrayDeque<>();
    private long bytes;
    private long dropped;

    // Only the writing thread uses the next two fields.
    private boolean failing;
    private long nextPurge = Long.MIN_VALUE;

    @SuppressWarnings("FutureReturnValueIgnored")
    TraceWriter(TraceTables tables, Duration retention, InstantSource clock, ThreadFactory threads) {
        this.tables = tables;
        this.retention = retention;
        this.clock = clock;
        thread = Executors.newSingleThreadScheduledExecutor(threads);
        thread.scheduleWithFixedDelay(this::flush, WRITE_EVERY_MILLIS, WRITE_EVERY_MILLIS, MILLISECONDS);
    }

    /** Queues a row without waiting, or drops the row if the queue is full. */
    synchronized void offer(Row row, long size) {
        if (bytes + size + ROW_BYTES <= MAX_QUEUED_BYTES) {
            queue.add(new Queued(row, size + ROW_BYTES));
            bytes += size + ROW_BYTES;
        } else {
            dropped++;
        }
    }

    synchronized List<Row> unwritten(int maxRows) {
        return queue.stream().limit(maxRows).map(Queued::row).toList();
    }

    /** Writes what is queued, for up to {@code timeout}. */
    void close(Duration timeout) {
        if (thread.isShutdown()) {
            return;
        }
        thread.execute(this::flush);
        thread.shutdown();
        try {
            thread.awaitTermination(timeout.toMillis(), MILLISECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        int left = unwritten(Integer.MAX_VALUE).size();
        if (left > 0) {
            log.warn("{} traces were not stored before shutdown", left);
        }
    }

    private void flush() {
        try {
            List<Row> batch;
            do {
                batch = unwritten(BATCH);
                if (!batch.isEmpty()) {
                    tables.write(batch, clock.millis());
                    dequeue(batch.size());
                }
                purgeIfDue();
            } while (batch.size() == BATCH);
            failing = false;
        } catch (RuntimeException e) {
            if (!failing) {
                log.warn(
                        "Traces cannot be stored, and wait in memory: {}",
                        NestedExceptionUtils.getMostSpecificCause(e).toString());
            }
            failing = true;
        }
    }

    private void purgeIfDue() {
        long now = clock.millis();
        if (now >= nextPurge && !thread.isShutdown()) {
            nextPurge = now + PURGE_EVERY_MILLIS;
            if (tables.purge(now - retention.toMillis())) {
                nextPurge = now;
            }
        }
    }

    private void dequeue(int count) {
        long lost;
        synchronized (this) {
            for (int i = 0; i < count; i++) {
                bytes -= queue.remove().bytes;
            }
            lost = dropped;
            dropped = 0;
        }
        if (lost > 0) {
            log.warn("{} traces were not stored, because the queue to the database was full", lost);
        }
    }
}
