package dev.chai.internal.threads;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import reactor.core.scheduler.NonBlocking;

/**
 * A pool with one thread while tasks are quick, so that most hand-offs wake no thread. While the pool has work, a
 * watchdog checks it every few milliseconds, and adds threads if tasks are slow.
 *
 * <p>If blocking is expected, the queue is bounded. Otherwise each queued task belongs to a run or to a store
 * operation, and the limits on runs and operations bound the queue.
 */
public final class ElasticPool implements Executor {

    /** Whether the pool's tasks may block. */
    enum Blocking {
        EXPECTED,
        /** Blocking delays only the task's own run, but is logged as a mistake. */
        REPORTED,
        /** Blocking is logged, and Reactor's blocking methods throw on the pool's threads. */
        FORBIDDEN
    }

    private static final Logger log = LoggerFactory.getLogger(Threads.class);
    // The watchdog does not share the timer thread, because starting threads is slow on a busy machine.
    private static final ScheduledExecutorService WATCHDOG = Executors.newSingleThreadScheduledExecutor(
            task -> Threads.detached(() -> new Thread(null, task, "chai-watchdog", 0, false)));

    private static final int CORES = Runtime.getRuntime().availableProcessors();
    private static final int MAX_WAITING = 100_000;
    private static final long BATCH_MILLIS = 2;
    private static final long CHECK_MILLIS = 5;
    private static final int STUCK_AFTER_CHECKS = 10;
    private static final int REPORT_AFTER_CHECKS = 100;

    /** A thread that starts fewer tasks between two checks is assumed to be waiting, and not computing. */
    private static final int MIN_TASKS_PER_CHECK = 10;

    private final int maxThreads;
    private final Blocking blocking;
    private final ThreadPoolExecutor pool;
    private final Set<Worker> workers = ConcurrentHashMap.newKeySet();
    private final AtomicLong submitted = new AtomicLong();
    private final AtomicLong started = new AtomicLong();
    private final Queue<Runnable> batch = new ConcurrentLinkedQueue<>();
    private final AtomicBoolean batchScheduled = new AtomicBoolean();
    private final AtomicBoolean checkScheduled = new AtomicBoolean();

    // Only the watchdog uses the next three fields.
    private long submittedAtCheck;
    private long startedAtCheck;
    private int calmChecks;

    ElasticPool(String name, int maxThreads, Blocking blocking) {
        this.maxThreads = maxThreads;
        this.blocking = blocking;
        AtomicInteger number = new AtomicInteger();
        pool = new ThreadPoolExecutor(1, 1, 1, TimeUnit.MINUTES, new LinkedBlockingQueue<>(), work -> {
            String threadName = name + "-" + number.incrementAndGet();
            return Threads.detached(() -> blocking == Blocking.FORBIDDEN
                    ? new NonBlockingWorker(work, threadName)
                    : new Worker(work, threadName));
        });
        pool.allowCoreThreadTimeOut(true);
    }

    @Override
    public void execute(Runnable task) {
        if (blocking == Blocking.EXPECTED && submitted.get() - started.get() >= MAX_WAITING) {
            throw new RejectedExecutionException(MAX_WAITING + " tasks wait for threads that are all blocked");
        }
        submitted.incrementAndGet();
        pool.execute(() -> ((Worker) Thread.currentThread()).perform(task));
        scheduleCheck();
    }

    /** Runs the task within about two milliseconds. Tasks submitted in that time share one wake-up of a thread. */
    public void executeSoon(Runnable task) {
        batch.add(task);
        if (!batchScheduled.get() && batchScheduled.compareAndSet(false, true)) {
            var unused = TimerScheduler.Timer.THREAD.schedule(this::executeBatch, BATCH_MILLIS, MILLISECONDS);
        }
    }

    private void executeBatch() {
        batchScheduled.set(false);
        for (Runnable task = batch.poll(); task != null; task = batch.poll()) {
            execute(task);
        }
    }

    private void scheduleCheck() {
        if (!checkScheduled.get() && checkScheduled.compareAndSet(false, true)) {
            var unused = WATCHDOG.schedule(this::check, CHECK_MILLIS, MILLISECONDS);
        }
    }

    private void check() {
        // The flag is cleared before the counts are read, so a task that the counts miss schedules the next check.
        checkScheduled.set(false);
        long begun = started.get();
        long overdue = submittedAtCheck - begun;
        long progress = begun - startedAtCheck;
        submittedAtCheck = submitted.get();
        startedAtCheck = begun;
        int stuck = 0;
        boolean mayNeedReport = false;
        for (Worker worker : workers) {
            int checks = worker.checksOnTask();
            // A runnable thread may be in a socket read or only waiting for a core, so it gets more checks.
            stuck += checks > STUCK_AFTER_CHECKS || (checks > 1 && worker.getState() != Thread.State.RUNNABLE) ? 1 : 0;
            if (blocking != Blocking.EXPECTED && checks == REPORT_AFTER_CHECKS) {
                BlockedThreadLog.report(worker, String.valueOf(worker.task), checks * CHECK_MILLIS);
            }
            mayNeedReport |= checks > 0 && checks < REPORT_AFTER_CHECKS;
        }
        if (submittedAtCheck != begun || mayNeedReport) {
            scheduleCheck();
        }
        resize(neededThreads(overdue, progress, stuck));
    }

    /** Adds a thread for each stuck one while tasks wait. Otherwise shrinks slowly, to the stuck threads plus one. */
    private int neededThreads(long overdue, long progress, int stuck) {
        int size = Math.max(1, Math.min(pool.getCorePoolSize(), pool.getPoolSize()));
        int free = size - stuck;
        if (overdue > 0 && (free < CORES || progress < (long) free * MIN_TASKS_PER_CHECK)) {
            calmChecks = 0;
            return size + (int) Math.min(overdue, Math.max(1, stuck));
        }
        if (++calmChecks == REPORT_AFTER_CHECKS) {
            calmChecks = 0;
            size /= 2;
        }
        return Math.max(size, stuck + 1);
    }

    private void resize(int needed) {
        int size = Math.min(needed, maxThreads);
        if (size > pool.getCorePoolSize()) {
            pool.setMaximumPoolSize(size);
            pool.setCorePoolSize(size);
            pool.prestartAllCoreThreads();
        } else if (size < pool.getCorePoolSize()) {
            pool.setCorePoolSize(size);
            pool.setMaximumPoolSize(size);
        }
    }

    private class Worker extends Thread {

        private volatile @Nullable Runnable task;
        private volatile long taskNumber;

        // Only the watchdog uses the next two fields.
        private long numberAtCheck;
        private int checks;

        Worker(Runnable work, String name) {
            super(null, work, name, 0, false);
        }

        @Override
        public void run() {
            workers.add(this);
            try {
                super.run();
            } finally {
                workers.remove(this);
            }
        }

        void perform(Runnable next) {
            taskNumber = started.incrementAndGet();
            task = next;
            try {
                next.run();
            } catch (Throwable e) {
                log.error("A task failed on {}", getName(), e);
            } finally {
                task = null;
            }
        }

        /** How many checks in a row, this one included, have found the thread on its present task. */
        int checksOnTask() {
            long number = task == null ? 0 : taskNumber;
            checks = number == 0 ? 0 : number == numberAtCheck ? Math.min(checks, REPORT_AFTER_CHECKS) + 1 : 1;
            numberAtCheck = number;
            return checks;
        }
    }

    private final class NonBlockingWorker extends Worker implements NonBlocking {
        NonBlockingWorker(Runnable work, String name) {
            super(work, name);
        }
    }
}
