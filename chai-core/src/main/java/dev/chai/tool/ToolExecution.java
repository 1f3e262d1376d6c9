package dev.chai.tool;

import static dev.chai.model.Part.ToolResult.errorContent;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.chai.tool.ToolOutcome.Status;
import java.io.InterruptedIOException;
import java.nio.channels.ClosedByInterruptException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.core.NestedExceptionUtils;
import reactor.core.Disposable;
import reactor.core.Disposables;
import reactor.core.publisher.Mono;
import reactor.core.publisher.MonoSink;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;
import reactor.util.context.Context;
import reactor.util.context.ContextView;

/** One tool call on its way through a {@link ToolExecutor}. Agents make these; applications have no need to. */
public final class ToolExecution {

    private static final Logger log = LoggerFactory.getLogger(ToolExecution.class);
    private static final int MAX_STACK_FRAMES = 64;

    private final ToolJob job;
    private final ToolExecutor executor;
    private final Scheduler scheduler;
    private final ToolExecutor.Ticket ticket;

    // Finish, timeout and cancel race for this.
    private final AtomicBoolean decided = new AtomicBoolean();
    // A call has ended once it has both left its thread and produced a result, in either order.
    private final AtomicInteger untilEnded = new AtomicInteger(2);
    private final AtomicReference<@Nullable ToolOutcome> result = new AtomicReference<>();
    private final CompletableFuture<ToolOutcome> ending = new CompletableFuture<>();
    private final CompletableFuture<Boolean> stopped = new CompletableFuture<>();
    private final Disposable.Swap timer = Disposables.swap();

    private volatile @Nullable MonoSink<ToolOutcome> waiter;
    private ContextView caller = Context.empty();
    private volatile long startedAt;
    private volatile boolean cancelled;
    private volatile boolean late;

    // Guarded by this, so that an interrupt is sent only while the call owns the thread, and a call that was given up
    // on as "not started" never starts.
    private @Nullable Thread thread;
    private boolean started;

    public ToolExecution(ToolJob job, ToolExecutor executor, Scheduler scheduler) {
        this.job = job;
        this.executor = executor;
        this.scheduler = scheduler;
        this.ticket = new ToolExecutor.Ticket(job, this::runOnThread);
    }

    /** Runs the call when subscribed to, once, and gives its outcome by the timeout. Cancelling stops the tool. */
    public Mono<ToolOutcome> run() {
        return Mono.create(sink -> {
            waiter = sink;
            caller = sink.contextView();
            sink.onCancel(() -> stop(false));
            if (decided.get()) {
                return;
            }
            timer.update(scheduler.schedule(() -> stop(true), nanosLeft(), NANOSECONDS));
            try {
                executor.submit(ticket);
                if (decided.get()) {
                    executor.giveUp(ticket, false);
                }
            } catch (RejectedExecutionException e) {
                ToolOutcome refusal =
                        ToolOutcome.error(Status.REJECTED, name() + " did not start: " + e.getMessage() + ".");
                ending.complete(refusal);
                deliver(refusal);
            }
        });
    }

    public String idempotencyKey() {
        return job.idempotencyKey();
    }

    /** How the work itself ends, which after a timeout or a cancel may be much later, or never. */
    public CompletableFuture<ToolOutcome> ending() {
        return ending;
    }

    /** Tells of work that went on after it was stopped, when it returns or throws. Call it after the stop. */
    public void whenLate(Consumer<ToolOutcome> listener) {
        Mono.fromFuture(ending, true).filter(outcome -> late).subscribe(listener);
    }

    private void runOnThread() {
        // The thread may have come free because a sibling was stopped, a moment before this call's turn to be.
        if (job.runEnded().getAsBoolean()) {
            stop(false);
        } else if (nanosLeft() <= 0) {
            stop(true);
        }
        if (!takeThread()) {
            executor.release(ticket, true, true);
            return;
        }
        ToolContext context = new CallContext();
        try (CallerContext.Scope ignored = CallerContext.open(caller, context)) {
            Object value = job.tool().call(job.call().arguments(), context);
            if (value instanceof Mono<?> mono) {
                await(mono, context);
            } else if (value instanceof CompletionStage<?> stage) {
                stage.whenComplete(this::produced);
            } else {
                produced(value, null);
            }
        } catch (Throwable e) {
            produced(null, e);
        }
        synchronized (this) {
            thread = null;
        }
        Thread.interrupted();
        if (result.get() != null && untilEnded.compareAndSet(1, 0)) {
            end(true);
        } else {
            executor.release(ticket, true, false);
            arrive();
        }
    }

    private synchronized boolean takeThread() {
        if (!decided.get()) {
            thread = Thread.currentThread();
            startedAt = now();
            started = true;
        }
        return started;
    }

    private void await(Mono<?> mono, ToolContext context) {
        Mono<Object> stop = Mono.fromFuture(stopped, true).then(Mono.error(CancellationException::new));
        Mono.firstWithSignal(stop, mono)
                .contextWrite(CallerContext.forReactiveTool(caller, context))
                .subscribe(value -> produced(value, null), error -> produced(null, error), () -> produced(null, null));
    }

    private void produced(@Nullable Object value, @Nullable Throwable error) {
        if (result.get() == null && result.compareAndSet(null, error == null ? returned(value) : threw(error))) {
            arrive();
        }
    }

    private void arrive() {
        if (untilEnded.decrementAndGet() == 0) {
            end(false);
        }
    }

    private void end(boolean onThread) {
        ToolOutcome outcome = Objects.requireNonNull(result.get());
        executor.release(ticket, onThread, true);
        if (!deliver(outcome) && outcome.status() != Status.STOPPED) {
            late = true;
            log.warn(
                    "{} finished late in run {}, after {}ms: {}",
                    name(),
                    job.runId(),
                    outcome.runTime().toMillis(),
                    outcome.status());
        }
        ending.complete(outcome);
    }

    private boolean deliver(ToolOutcome outcome) {
        if (!decided.compareAndSet(false, true)) {
            return false;
        }
        timer.dispose();
        tell(outcome);
        return true;
    }

    private void stop(boolean timedOut) {
        if (!decided.compareAndSet(false, true)) {
            return;
        }
        timer.dispose();
        List<StackTraceElement> stack = List.of();
        boolean hadStarted;
        synchronized (this) {
            hadStarted = started;
            if (thread != null && timedOut) {
                List<StackTraceElement> all = List.of(thread.getStackTrace());
                stack = List.copyOf(all.subList(0, Math.min(all.size(), MAX_STACK_FRAMES)));
            }
            cancelled = true;
            if (thread != null) {
                thread.interrupt();
            }
        }
        executor.giveUp(ticket, hadStarted);
        stopped.complete(true);
        if (hadStarted) {
            tell(
                    timedOut
                            ? outcome(
                                    Status.TIMED_OUT,
                                    errorContent(ToolJob.timeoutMessage(job.call(), job.timeout())),
                                    null,
                                    stack)
                            : null);
            return;
        }
        String message =
                name() + " did not start: it timed out after " + job.timeout().toMillis() + "ms in the queue.";
        Duration waited = Duration.ofNanos(now() - job.submittedAt());
        ToolOutcome expired =
                new ToolOutcome(Status.EXPIRED, errorContent(message), null, waited, Duration.ZERO, stack);
        ending.complete(expired);
        tell(timedOut ? expired : null);
    }

    private void tell(@Nullable ToolOutcome outcome) {
        MonoSink<ToolOutcome> sink = waiter;
        waiter = null;
        if (sink != null && outcome != null) {
            sink.success(outcome);
        }
    }

    private ToolOutcome returned(@Nullable Object value) {
        try {
            return outcome(Status.SUCCEEDED, ToolResults.text(value, job.maxResultBytes()), null, List.of());
        } catch (Throwable e) {
            return failure(Status.NO_RESULT, e, " ran, but its result could not be read.");
        }
    }

    private ToolOutcome threw(Throwable thrown) {
        Throwable error =
                thrown instanceof CompletionException && thrown.getCause() != null ? thrown.getCause() : thrown;
        Throwable root = NestedExceptionUtils.getMostSpecificCause(error);
        boolean obeyed = cancelled
                && (root instanceof InterruptedException
                        || root instanceof InterruptedIOException
                        || root instanceof ClosedByInterruptException
                        || root instanceof CancellationException);
        return obeyed
                ? outcome(Status.STOPPED, errorContent(name() + " was stopped."), error, List.of())
                : failure(Status.FAILED, error, " failed.");
    }

    private ToolOutcome failure(Status status, Throwable error, String generic) {
        String message = error instanceof ToolException ? error.getMessage() : null;
        if (message == null) {
            log.error("{} failed in run {}", name(), job.runId(), error);
            message = name() + generic;
        } else if (message.length() > job.maxResultBytes()) {
            message = name() + " failed, with a message over the limit of " + job.maxResultBytes() + " bytes.";
        }
        return outcome(status, errorContent(message), error, List.of());
    }

    private ToolOutcome outcome(
            Status status, String content, @Nullable Throwable cause, List<StackTraceElement> stack) {
        return new ToolOutcome(
                status,
                content,
                cause,
                Duration.ofNanos(startedAt - job.submittedAt()),
                Duration.ofNanos(now() - startedAt),
                stack);
    }

    private String name() {
        return "Tool \"" + job.call().name() + "\"";
    }

    private long nanosLeft() {
        return NANOSECONDS.convert(job.timeout()) - (now() - job.submittedAt());
    }

    private long now() {
        return scheduler.now(NANOSECONDS);
    }

    private final class CallContext implements ToolContext {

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
            Instant own = Instant.ofEpochMilli(scheduler.now(MILLISECONDS)).plusNanos(nanosLeft());
            return own.isBefore(job.runDeadline()) ? own : job.runDeadline();
        }

        @Override
        public boolean isCancelled() {
            return cancelled;
        }

        @Override
        public void onCancel(Runnable callback) {
            // Aborting I/O may itself block, which the timer or the cancelling thread must not.
            Mono.fromFuture(stopped, true)
                    .publishOn(Schedulers.boundedElastic())
                    .doOnNext(ignored -> callback.run())
                    .subscribe(null, e -> log.warn("{} has a cancel callback that failed", name(), e));
        }

        @Override
        public Map<String, String> values() {
            return job.values();
        }
    }
}
