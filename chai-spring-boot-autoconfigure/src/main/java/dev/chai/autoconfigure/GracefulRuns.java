package dev.chai.autoconfigure;

import dev.chai.agent.ActiveRuns;
import java.time.Duration;
import org.springframework.context.SmartLifecycle;

/** At shutdown, refuses new runs and gives those in progress Boot's shutdown period before it cancels them. */
final class GracefulRuns implements SmartLifecycle {

    /** That of the web server's graceful shutdown, whose requests may be waiting for these runs. */
    private static final int PHASE = SmartLifecycle.DEFAULT_PHASE - 1024;

    private final ActiveRuns runs;
    private final Duration grace;
    private volatile boolean running;

    GracefulRuns(ActiveRuns runs, Duration shutdownPeriod) {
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
