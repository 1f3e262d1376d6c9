package dev.chai.threads;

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
 * One thread while tasks are quick, which spares most hand-offs a wake-up, and more within milliseconds when they are
 * not. A watchdog thread looks at the pool while it has work, and resizes it.
 *
 * <p>Where blocking is expected, the queue has a bound of its own. Elsewhere each waiting task belongs to a run or to a
 * store operation, whose limits bound it.
 */
public final class ElasticPool implements Executor {

    /** What it means when a task blocks. */
    enum Blocking {
        EXPECTED,
        /** It harms only the task's own run, but is a mistake that the log names. */
        REPORTED,
        /** The same, and Reactor refuses to block on these threads. */
        FORBIDDEN
    }

    private static final Logger log = LoggerFactory.getLogger(Threads.class);
    // Not the timer thread, since starting threads is slow on a busy machine.
    private static final ScheduledExecutorService WATCHDOG = Executors.newSingleThreadScheduledExecutor(
            task -> Threads.detached(() -> new Thread(null, task, "chai-watchdog", 0, false)));

    private static final int CORES = Runtime.getRuntime().availableProcessors();
    private static final int MAX_WAITING = 100_000;
    private static final long GATHER_MILLIS = 2;
    private static final long CHECK_MILLIS = 5;
    private static final int STUCK_AFTER_CHECKS = 10;
    private static final int REPORT_AFTER_CHECKS = 100;

    /** A thread that starts fewer tasks than this between two checks is taken to be waiting, and not computing. */
    private static final int BRISK_TASKS = 10;

    private final int maxThreads;
    private final Blocking blocking;
    private final ThreadPoolExecutor pool;
    private final Set<Worker> workers = ConcurrentHashMap.newKeySet();
    private final AtomicLong submitted = new AtomicLong();
    private final AtomicLong started = new AtomicLong();
    private final Queue<Runnable> gathered = new ConcurrentLinkedQueue<>();
    private final AtomicBoolean gathering = new AtomicBoolean();
    private final AtomicBoolean watched = new AtomicBoolean();

    // Only the watchdog touches these.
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
        watch();
    }

    /** Runs the task within about two milliseconds. Tasks that come in that time share one wake-up of a thread. */
    public void executeSoon(Runnable task) {
        gathered.add(task);
        if (!gathering.get() && gathering.compareAndSet(false, true)) {
            var unused = TimerScheduler.Clock.THREAD.schedule(this::executeGathered, GATHER_MILLIS, MILLISECONDS);
        }
    }

    private void executeGathered() {
        gathering.set(false);
        for (Runnable task = gathered.poll(); task != null; task = gathered.poll()) {
            execute(task);
        }
    }

    private void watch() {
        if (!watched.get() && watched.compareAndSet(false, true)) {
            var unused = WATCHDOG.schedule(this::check, CHECK_MILLIS, MILLISECONDS);
        }
    }

    private void check() {
        // Cleared before the counts are read, so that a task which they miss starts the next check itself.
        watched.set(false);
        long begun = started.get();
        long overdue = submittedAtCheck - begun;
        long progress = begun - startedAtCheck;
        submittedAtCheck = submitted.get();
        startedAtCheck = begun;
        int stuck = 0;
        boolean mayNeedReport = false;
        for (Worker worker : workers) {
            int checks = worker.checksOnTask();
            // A thread in a socket read is runnable, and so is one that only waits for a core.
            stuck += checks > STUCK_AFTER_CHECKS || (checks > 1 && worker.getState() != Thread.State.RUNNABLE) ? 1 : 0;
            if (blocking != Blocking.EXPECTED && checks == REPORT_AFTER_CHECKS) {
                BlockerLog.report(worker, String.valueOf(worker.task), checks * CHECK_MILLIS);
            }
            mayNeedReport |= checks > 0 && checks < REPORT_AFTER_CHECKS;
        }
        if (submittedAtCheck != begun || mayNeedReport) {
            watch();
        }
        resize(neededThreads(overdue, progress, stuck));
    }

    /** Grows while tasks wait, by as many as are stuck, keeps a thread spare beside the stuck ones, and gives the others back slowly. */
    private int neededThreads(long overdue, long progress, int stuck) {
        int size = Math.max(1, Math.min(pool.getCorePoolSize(), pool.getPoolSize()));
        int free = size - stuck;
        if (overdue > 0 && (free < CORES || progress < (long) free * BRISK_TASKS)) {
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

        // Only the watchdog touches these.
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
