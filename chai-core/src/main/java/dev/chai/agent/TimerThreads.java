package dev.chai.agent;

import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import reactor.core.scheduler.NonBlocking;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;

/** Timers of Chai's own, since an application that keeps Reactor's shared ones busy would make every timeout late. */
final class TimerThreads {

    static final Scheduler SHARED = create();

    private static final class TimerThread extends Thread implements NonBlocking {
        TimerThread(Runnable task) {
            super(null, task, "chai-timer", 0, false);
            setDaemon(true);
        }
    }

    private TimerThreads() {}

    private static Scheduler create() {
        var timers = new ScheduledThreadPoolExecutor(
                Math.max(2, Runtime.getRuntime().availableProcessors()), TimerThread::new);
        timers.setRemoveOnCancelPolicy(true);
        // A timer that is due before all others wakes a thread. With this ahead of them, the usual ones never do.
        var unused = timers.scheduleWithFixedDelay(() -> {}, 1, 1, TimeUnit.SECONDS);
        return Schedulers.fromExecutorService(timers, "chai-timer");
    }
}
