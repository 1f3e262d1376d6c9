package dev.chai.agent.internal;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.chai.agent.RunEvent;
import dev.chai.agent.RunInfo;
import dev.chai.agent.RunObserver;
import dev.chai.conversation.internal.Checkpoint;
import dev.chai.model.Limit;
import dev.chai.model.Limits;
import dev.chai.model.MemoryLimit;
import dev.chai.tool.internal.execution.Job;
import java.time.Duration;
import java.time.InstantSource;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Scheduler;

/**
 * What is fixed for the whole of one run, or for its part between two pauses.
 *
 * @param timeoutAt when the run's own timer fires, on the scheduler's nanosecond clock
 * @param ended the answer, a failure, the run timeout and a cancel race to set this
 * @param fatal completes with an {@code Error} that Reactor would not pass on, which ends the run
 */
record RunContext(
        RunInfo info,
        Checkpoint.Settings settings,
        long timeoutAt,
        InstantSource clock,
        Job.RunScope scope,
        EventDispatcher events,
        RunObserver.Watch watch,
        AtomicBoolean ended,
        CompletableFuture<Throwable> fatal) {

    Limits limits() {
        return settings.limits();
    }

    Duration timeout(Limit limit) {
        return Duration.ofMillis(limits().get(limit));
    }

    Scheduler scheduler() {
        return scope.scheduler();
    }

    MemoryLimit.Account memory() {
        return scope.memory();
    }

    long now() {
        return scheduler().now(NANOSECONDS);
    }

    boolean hasEnded() {
        return ended.get();
    }

    void emit(RunEvent event) {
        events.emit(event);
    }

    /** Lets a fatal {@code Error} after the source end the run. Each source that signals on another thread needs this. */
    <T> Mono<T> catchingFatal(Mono<T> source) {
        return FatalErrors.after(source, fatal::complete);
    }
}
