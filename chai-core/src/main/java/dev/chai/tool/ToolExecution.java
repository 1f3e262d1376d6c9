package dev.chai.tool;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.chai.internal.threads.Threads;
import dev.chai.tool.ToolOutcome.Status;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import reactor.core.Disposable;
import reactor.core.Disposables;
import reactor.core.publisher.Mono;
import reactor.core.publisher.MonoSink;
import reactor.core.publisher.Sinks;
import reactor.core.scheduler.Scheduler;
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
    private final Outcomes outcomes;
    private final CallGuard guard;

    // Finish, timeout and cancel race for this.
    private final AtomicBoolean decided = new AtomicBoolean();
    // A call has ended once it has both left its thread and produced a result, in either order.
    private final AtomicInteger untilEnded = new AtomicInteger(2);
    private final AtomicReference<@Nullable ToolOutcome> result = new AtomicReference<>();
    private final CompletableFuture<ToolOutcome> ending = new CompletableFuture<>();

    private final Disposable.Swap timer = Disposables.swap();

    private volatile @Nullable MonoSink<ToolOutcome> waiter;
    private ContextView caller = Context.empty();

    private volatile Runnable leftToFinish = () -> {};
    private volatile boolean awaitsMono;
    private volatile boolean late;

    // Guarded by this, so that an interrupt is sent only while the call owns the thread, and a call that was given up
    // on as "not started" never starts.
    private @Nullable Thread thread;
    private boolean started;

    public ToolExecution(ToolJob job, ToolExecutor executor, Scheduler scheduler) {
        this.job = job;
        this.executor = executor;
        this.scheduler = scheduler;
        this.ticket = new ToolExecutor.Ticket(job, this::runOnThread, this::couldNotStart);
        this.guard = new CallGuard(job.call().name(), job.runId(), this::interrupt, executor.hasVirtualThreads());
        this.outcomes = new Outcomes(job, scheduler);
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
            timer.update(scheduler.schedule(() -> stop(true), job.nanosLeft(scheduler), NANOSECONDS));
            try {
                executor.submit(ticket);
                if (decided.get()) {
                    executor.giveUp(ticket, false);
                }
            } catch (RejectedExecutionException e) {
                ToolOutcome refusal = outcomes.rejected(e);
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

    /** Tells of a stop that leaves the call running, since it must finish or is in a commit. Call it before the run. */
    public void whenLeftToFinish(Runnable listener) {
        leftToFinish = listener;
    }

    /** Tells of work that went on after it was stopped, when it returns or throws. Call it after the stop. */
    public void whenLate(Consumer<ToolOutcome> listener) {
        Mono.fromFuture(ending, true).filter(outcome -> late).subscribe(listener);
    }

    private void runOnThread() {
        // The thread may have come free because a sibling was stopped, a moment before this call's turn to be.
        if (job.runEnded().getAsBoolean()) {
            stop(false);
        } else if (job.nanosLeft(scheduler) <= 0) {
            stop(true);
        }
        if (!takeThread()) {
            executor.release(ticket, true, true);
            return;
        }
        ToolContext context = new CallContext(job, scheduler, caller, guard);
        Context inCall = Context.of(caller).put(CallGuard.KEY, guard);
        try (CallerContext.Scope ignored = CallerContext.open(inCall, context)) {
            Object value = job.tool().call(job.call().arguments(), context);
            if (value instanceof Mono<?> mono) {
                await(mono, inCall.put(ToolContext.class, context));
            } else if (value instanceof CompletionStage<?> stage) {
                stage.whenComplete(this::producedElsewhere);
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

    private void couldNotStart(Throwable error) {
        outcomes.start();
        produced(null, error);
        end(true);
    }

    private synchronized boolean takeThread() {
        if (!decided.get()) {
            thread = Thread.currentThread();
            outcomes.start();
            started = true;
        }
        return started;
    }

    /** The cancel goes through a thread of its own, since the tool's cancel hooks may block. */
    private void await(Mono<?> mono, Context context) {
        awaitsMono = true;
        ReactorHooks.MONO_CALLS.incrementAndGet();
        var unused = ending.thenRun(ReactorHooks.MONO_CALLS::decrementAndGet);
        Sinks.Empty<Object> abort = Sinks.empty();
        unused = guard.halted().thenRunAsync(() -> abort.tryEmitError(new CancellationException()), Threads.CANCELS);
        new FatalTasks(guard, abort::tryEmitError)
                .run(() -> Mono.firstWithSignal(abort.asMono(), mono)
                        .contextWrite(context)
                        .subscribe(
                                value -> producedElsewhere(value, null),
                                error -> produced(null, error),
                                () -> produced(null, null)));
    }

    /** A mask may depend on who is asking, so the result is written as the caller on whichever thread it comes. */
    private void producedElsewhere(@Nullable Object value, @Nullable Throwable error) {
        if (value == null || value instanceof CharSequence) {
            produced(value, error);
        } else {
            AtomicReference<ToolOutcome> written = new AtomicReference<>();
            CallerContext.runAs(caller, () -> written.set(outcomes.returned(value)));
            accept(Objects.requireNonNull(written.get()));
        }
    }

    private void produced(@Nullable Object value, @Nullable Throwable error) {
        if (result.get() == null) {
            accept(error == null ? outcomes.returned(value) : outcomes.threw(error, guard));
        }
    }

    private void accept(ToolOutcome outcome) {
        if (result.compareAndSet(null, outcome)) {
            arrive();
        }
    }

    private void arrive() {
        if (untilEnded.decrementAndGet() == 0) {
            end(false);
        }
    }

    /** A stopped call stays abandoned until its transactions on other threads have ended too. */
    private void end(boolean onThread) {
        if (guard.end(() -> conclude(false))) {
            conclude(onThread);
        } else if (onThread) {
            executor.release(ticket, true, false);
        }
    }

    private void conclude(boolean onThread) {
        ToolOutcome outcome = outcomes.afterTransactions(Objects.requireNonNull(result.get()), guard.effects());
        executor.release(ticket, onThread, true);
        if (!deliver(outcome) && outcome.status() != Status.STOPPED && outcome.status() != Status.EXPIRED) {
            late = true;
            log.warn(
                    "{} finished late in run {}, after {}ms: {}",
                    job.label(),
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
        }
        executor.giveUp(ticket, hadStarted);
        if (!guard.stop(awaitsMono)) {
            leftToFinish.run();
            caller.<CallGuard>getOrEmpty(CallGuard.KEY).ifPresent(outer -> outer.awaitNested(ending));
        }
        if (hadStarted) {
            tell(timedOut ? outcomes.timedOut(stack) : null);
            return;
        }
        ToolOutcome expired = outcomes.expired();
        ending.complete(expired);
        tell(timedOut ? expired : null);
    }

    private synchronized void interrupt() {
        if (thread != null) {
            thread.interrupt();
        }
    }

    private void tell(@Nullable ToolOutcome outcome) {
        MonoSink<ToolOutcome> sink = waiter;
        waiter = null;
        if (sink != null && outcome != null) {
            sink.success(outcome);
        }
    }
}
