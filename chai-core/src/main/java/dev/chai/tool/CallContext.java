package dev.chai.tool;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.chai.internal.threads.Threads;
import java.time.Instant;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import reactor.core.scheduler.Scheduler;
import reactor.util.context.Context;
import reactor.util.context.ContextView;

/** What a running tool sees of its {@link ToolExecution}. */
final class CallContext implements ToolContext {

    private static final Logger log = LoggerFactory.getLogger(ToolExecution.class);

    private final ToolJob job;
    private final Scheduler scheduler;
    private final ContextView caller;
    final CallGuard guard;

    CallContext(ToolJob job, Scheduler scheduler, ContextView caller, CallGuard guard) {
        this.job = job;
        this.scheduler = scheduler;
        this.caller = caller;
        this.guard = guard;
    }

    @Override
    public String runId() {
        return job.runId();
    }

    @Override
    public String callId() {
        return job.call().id();
    }

    @Override
    public String idempotencyKey() {
        return job.idempotencyKey();
    }

    @Override
    public Instant deadline() {
        Instant own = Instant.ofEpochMilli(scheduler.now(MILLISECONDS)).plusNanos(job.nanosLeft(scheduler));
        return own.isBefore(job.runDeadline()) ? own : job.runDeadline();
    }

    @Override
    public boolean isCancelled() {
        return guard.isStopped();
    }

    @Override
    public void onCancel(Runnable callback) {
        var unused = guard.halted()
                // As the caller but outside the call, so that its own transactions commit.
                .thenRunAsync(
                        () -> CallerContext.runAs(
                                Context.of(caller).delete(CallGuard.KEY).delete(ToolContext.class), callback),
                        Threads.CANCELS)
                .exceptionally(failure -> {
                    log.warn("{} has a cancel callback that failed", job.label(), failure.getCause());
                    return null;
                });
    }

    @Override
    public void mustFinish() {
        guard.mustFinish();
    }

    @Override
    public Map<String, String> values() {
        return job.values();
    }
}
