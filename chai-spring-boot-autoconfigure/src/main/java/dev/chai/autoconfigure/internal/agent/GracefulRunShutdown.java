package dev.chai.autoconfigure.internal.agent;

import dev.chai.agent.ActiveRuns;
import java.time.Duration;
import org.springframework.context.SmartLifecycle;

/** At shutdown, refuses new runs, and cancels the runs in progress once Boot's shutdown period is nearly over. */
final class GracefulRunShutdown implements SmartLifecycle {

    /** The phase of the web server's graceful shutdown, whose requests may be waiting for these runs. */
    private static final int PHASE = SmartLifecycle.DEFAULT_PHASE - 1024;

    private final ActiveRuns runs;
    private final Duration grace;
    private volatile boolean running;

    GracefulRunShutdown(ActiveRuns runs, Duration shutdownPeriod) {
        this.runs = runs;
        // Cancelled runs need a moment to tell their callers while the server is still up.
        this.grace = shutdownPeriod.minus(shutdownPeriod.dividedBy(10));
    }

    @Override
    public void start() {
        runs.reopen();
        running = true;
    }

    @Override
    public void stop(Runnable stopped) {
        running = false;
        runs.shutdown(grace).doFinally(signal -> stopped.run()).subscribe();
    }

    @Override
    public void stop() {
        running = false;
        runs.shutdown(grace).block();
    }

    @Override
    public boolean isRunning() {
        return running;
    }

    @Override
    public int getPhase() {
        return PHASE;
    }
}
