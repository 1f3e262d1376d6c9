package dev.chai.internal.threads;

import java.security.PrivilegedAction;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;

/**
 * The threads that all agents in a JVM share, in place of Reactor's and the JDK's common pools, which an application can
 * fill. Each kind of work has its own pool, so blocking in one delays no other. Threads start on first use.
 */
public final class Threads {

    private static final int MAX_THREADS = 1000;

    /** Runs timers, and the steps of a run that follow a timer or the store. Nothing may block here. */
    public static final Scheduler ENGINE =
            new TimerScheduler(new ElasticPool("chai-engine", MAX_THREADS, ElasticPool.Blocking.FORBIDDEN));

    /** Runs Chai's own blocking work, such as starting a client or a process, or cancelling a statement. */
    public static final Scheduler IO =
            Schedulers.fromExecutor(new ElasticPool("chai-io", MAX_THREADS, ElasticPool.Blocking.EXPECTED));

    /** Runs the application's cancel callbacks, and the cancel hooks of its {@code Mono} tools. */
    public static final Executor CANCELS = new ElasticPool("chai-cancel", MAX_THREADS, ElasticPool.Blocking.EXPECTED);

    /** Runs the application's suppliers of tokens. */
    public static final Scheduler CREDENTIALS =
            Schedulers.fromExecutor(new ElasticPool("chai-credential", MAX_THREADS, ElasticPool.Blocking.EXPECTED));

    /** Runs the application's listeners. */
    public static final ElasticPool LISTENERS =
            new ElasticPool("chai-listener", MAX_THREADS, ElasticPool.Blocking.REPORTED);

    /** Delivers to the subscribers of runs and of the store. */
    public static final ElasticPool SUBSCRIBERS =
            new ElasticPool("chai-subscriber", MAX_THREADS, ElasticPool.Blocking.REPORTED);

    private Threads() {}

    /** Makes a daemon thread that keeps no class loader of the calling code alive, so that a restart can free it. */
    @SuppressWarnings("removal") // Up to Java 23, a new thread keeps the protection domains of the code that made it.
    public static Thread detached(Supplier<Thread> constructor) {
        Thread thread = java.security.AccessController.doPrivileged((PrivilegedAction<Thread>) constructor::get);
        thread.setDaemon(true);
        thread.setContextClassLoader(Threads.class.getClassLoader());
        return thread;
    }
}
