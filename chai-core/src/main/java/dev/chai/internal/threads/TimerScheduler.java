package dev.chai.internal.threads;

import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import reactor.core.Disposable;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;

/**
 * A scheduler whose one timer thread only hands due tasks to a pool, so that no task can make another timer late. Its
 * workers cannot schedule delays, so repeat a {@code Mono.delay} in place of {@code Flux.interval}.
 */
final class TimerScheduler implements Scheduler {

    /** Holds the timer thread, which starts on first use. */
    static final class Timer {
        static final ScheduledThreadPoolExecutor THREAD = new ScheduledThreadPoolExecutor(
                1, task -> Threads.detached(() -> new Thread(null, task, "chai-timer", 0, false)));

        static {
            THREAD.setRemoveOnCancelPolicy(true);
            // Only a timer that is due first wakes the thread. This tick is due before most, which saves wake-ups.
            var unused = THREAD.scheduleWithFixedDelay(() -> {}, 1, 1, TimeUnit.SECONDS);
        }

        private Timer() {}
    }

    private final Executor pool;
    private final Scheduler immediate;

    TimerScheduler(Executor pool) {
        this.pool = pool;
        this.immediate = Schedulers.fromExecutor(pool);
    }

    @Override
    public Disposable schedule(Runnable task) {
        return immediate.schedule(task);
    }

    @Override
    public Disposable schedule(Runnable task, long delay, TimeUnit unit) {
        Future<?> timer = Timer.THREAD.schedule(() -> pool.execute(task), delay, unit);
        return () -> timer.cancel(false);
    }

    @Override
    public Worker createWorker() {
        return immediate.createWorker();
    }
}
