package dev.chai.tool;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.time.Instant;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;

/** What a running tool sees of its {@link ToolExecution}. */
final class CallContext implements ToolContext {

    private static final Logger log = LoggerFactory.getLogger(ToolExecution.class);

    private final ToolJob job;
    private final Scheduler scheduler;
    // True before the tool is interrupted, whereas stopped completes after.
    private final BooleanSupplier cancelled;
    private final CompletableFuture<Boolean> stopped;

    CallContext(ToolJob job, Scheduler scheduler, BooleanSupplier cancelled, CompletableFuture<Boolean> stopped) {
        this.job = job;
        this.scheduler = scheduler;
        this.cancelled = cancelled;
        this.stopped = stopped;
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
        return cancelled.getAsBoolean();
    }

    @Override
    public void onCancel(Runnable callback) {
        // Aborting I/O may itself block, which the timer or the cancelling thread must not.
        Mono.fromFuture(stopped, true)
                .publishOn(Schedulers.boundedElastic())
                .doOnNext(ignored -> callback.run())
                .subscribe(null, e -> log.warn("{} has a cancel callback that failed", job.label(), e));
    }

    @Override
    public Map<String, String> values() {
        return job.values();
    }
}
