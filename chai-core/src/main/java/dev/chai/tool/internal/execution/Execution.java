package dev.chai.tool.internal.execution;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.chai.internal.threads.Threads;
import dev.chai.tool.ToolContext;
import dev.chai.tool.ToolOutcome;
import dev.chai.tool.ToolOutcome.Status;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import reactor.core.Disposable;
import reactor.core.Disposables;
import reactor.core.publisher.Mono;
import reactor.core.publisher.MonoSink;
import reactor.core.publisher.Sinks;
import reactor.util.context.Context;
import reactor.util.context.ContextView;

/**
 * One job on its way through a {@link Bulkhead}. The job's end, its timeout and a cancel race to answer the waiting run.
 * Exactly one of them does, and the job may go on after that.
 */
public final class Execution {

    private static final Logger log = LoggerFactory.getLogger(Execution.class);
    private static final int MAX_STACK_FRAMES = 64;

    /** A job has ended once it has both produced a result and left its thread, in either order. */
    private enum State {
        QUEUED,
        /** It was stopped in the queue, and never starts. */
        EXPIRED,
        RUNNING,
        /** It has a result, and has yet to leave its thread. */
        RETURNING,
        /** It has left its thread, and its {@code Mono} or future has yet to complete. */
        AWAITING_RESULT,
        ENDED
    }

    private final Job job;
    private final Bulkhead bulkhead;
    private final Bulkhead.Ticket ticket;
    private final Outcomes outcomes;
    private final CallGuard guard;
    private final CompletableFuture<ToolOutcome> ending = new CompletableFuture<>();
    private final Disposable.Swap timer = Disposables.swap();

    private ContextView caller = Context.empty();
    private volatile Runnable leftToFinish = () -> {};
    private volatile boolean awaitsMono;
    private volatile boolean finishedLate;

    // Guarded by this, so that an interrupt is sent only while the job owns the thread, and a job that the run was told
    // "did not start" never starts. Whoever takes the waiter answers the run.
    private State state = State.QUEUED;
    private @Nullable MonoSink<ToolOutcome> waiter;
    private @Nullable Thread thread;
    private volatile @Nullable ToolOutcome result;

    public Execution(Job job) {
        this.job = job;
        this.bulkhead = job.work() instanceof Work.ToolCall
                ? job.run().bulkheads().tools
                : job.run().bulkheads().callbacks;
        this.ticket = new Bulkhead.Ticket(job, this::runOnThread, this::couldNotStart);
        this.guard = new CallGuard(job.work().name(), job.run().id(), this::interrupt, bulkhead.hasVirtualThreads());
        this.outcomes = new Outcomes(job);
    }

    /** Runs the job when subscribed to, once, and gives its outcome by the timeout. Cancelling stops the job. */
    public Mono<ToolOutcome> run() {
        return Mono.create(sink -> {
            caller = sink.contextView();
            synchronized (this) {
                waiter = sink;
            }
            sink.onCancel(this::cancel);
            if (!isAwaited()) {
                return;
            }
            timer.update(job.run().scheduler().schedule(this::timeOut, job.nanosLeft(), NANOSECONDS));
            try {
                bulkhead.submit(ticket);
                if (!isAwaited()) {
                    bulkhead.giveUp(ticket, /* started= */ false);
                }
            } catch (RejectedExecutionException e) {
                ToolOutcome refusal = outcomes.rejected(e);
                ending.complete(refusal);
                answer(refusal);
            }
        });
    }

    public String idempotencyKey() {
        return job.work().idempotencyKey();
    }

    /** How the work itself ends, which after a timeout or a cancel may be much later, or never. */
    public CompletableFuture<ToolOutcome> ending() {
        return ending;
    }

    /** Tells of a stop that leaves the job running, since it must finish or is in a commit. Call this before {@link #run}. */
    public void whenLeftToFinish(Runnable listener) {
        leftToFinish = listener;
    }

    /** Tells of work that went on after it was stopped, when it returns or throws. Call this after the stop. */
    public void whenLate(Consumer<ToolOutcome> listener) {
        Mono.fromFuture(ending, true).filter(outcome -> finishedLate).subscribe(listener);
    }

    private void runOnThread() {
        // This thread may have come free because another call of the step was stopped, just before this job is too.
        if (job.run().ended().getAsBoolean()) {
            cancel();
        } else if (job.nanosLeft() <= 0) {
            timeOut();
        }
        if (!start(Thread.currentThread())) {
            return;
        }
        ToolContext context = new CallContext(job, caller, guard);
        Context inCall = Context.of(caller).put(CallGuard.KEY, guard);
        try (CallerContext.Scope ignored = CallerContext.open(inCall, context)) {
            Object value = job.work().run(context);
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
        leaveThread();
    }

    private void couldNotStart(Throwable error) {
        if (start(null)) {
            produced(null, error);
            leaveThread();
        }
    }

    /** Moves the job to {@code RUNNING}. If it was stopped in the queue, this frees its slot and gives false. */
    private boolean start(@Nullable Thread own) {
        synchronized (this) {
            if (state == State.QUEUED) {
                state = State.RUNNING;
                thread = own;
                outcomes.start();
                return true;
            }
        }
        bulkhead.release(ticket, /* ended= */ true);
        return false;
    }

    private void leaveThread() {
        boolean ended;
        synchronized (this) {
            thread = null;
            ended = state == State.RETURNING;
            state = ended ? State.ENDED : State.AWAITING_RESULT;
        }
        Thread.interrupted();
        // A stopped job stays abandoned until its transactions on other threads have ended too.
        if (ended && guard.end(this::end)) {
            end();
        } else {
            bulkhead.release(ticket, /* ended= */ false);
        }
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

    /** A serializer may hide fields from some users, so the result is written as the caller on whichever thread it comes. */
    private void producedElsewhere(@Nullable Object value, @Nullable Throwable error) {
        if (value == null || value instanceof CharSequence) {
            produced(value, error);
        } else {
            AtomicReference<ToolOutcome> written = new AtomicReference<>();
            CallerContext.runAs(caller, () -> written.set(outcomes.returned(value)));
            setResult(Objects.requireNonNull(written.get()));
        }
    }

    private void produced(@Nullable Object value, @Nullable Throwable error) {
        if (result == null) {
            setResult(error == null ? outcomes.returned(value) : outcomes.threw(error, guard));
        }
    }

    /** Only the job's first result counts. */
    private void setResult(ToolOutcome outcome) {
        boolean ended;
        synchronized (this) {
            if (result != null) {
                return;
            }
            result = outcome;
            ended = state == State.AWAITING_RESULT;
            state = ended ? State.ENDED : State.RETURNING;
        }
        if (ended && guard.end(this::end)) {
            end();
        }
    }

    private void end() {
        ToolOutcome outcome = outcomes.afterTransactions(Objects.requireNonNull(result), guard.effects());
        bulkhead.release(ticket, /* ended= */ true);
        if (!answer(outcome) && outcome.status() != Status.STOPPED && outcome.status() != Status.EXPIRED) {
            finishedLate = true;
            log.warn(
                    "{} finished late in run {}, after {}ms: {}",
                    job.label(),
                    job.run().id(),
                    outcome.runTime().toMillis(),
                    outcome.status());
        }
        ending.complete(outcome);
    }

    /** Gives the run this outcome, unless the run has stopped waiting. */
    private boolean answer(ToolOutcome outcome) {
        MonoSink<ToolOutcome> sink = takeWaiter();
        if (sink != null) {
            timer.dispose();
            sink.success(outcome);
        }
        return sink != null;
    }

    private void timeOut() {
        stop(true);
    }

    private void cancel() {
        stop(false);
    }

    /** Ends the run's wait. Only a timeout gives the run an outcome, since a run that cancels has ended. */
    private void stop(boolean timedOut) {
        MonoSink<ToolOutcome> sink;
        boolean started;
        List<StackTraceElement> stack = List.of();
        synchronized (this) {
            sink = takeWaiter();
            if (sink == null) {
                return;
            }
            started = state != State.QUEUED;
            state = started ? state : State.EXPIRED;
            if (thread != null && timedOut) {
                stack = Stream.of(thread.getStackTrace())
                        .limit(MAX_STACK_FRAMES)
                        .toList();
            }
        }
        timer.dispose();
        bulkhead.giveUp(ticket, started);
        boolean leftRunning = !guard.stop(awaitsMono);
        if (leftRunning) {
            leftToFinish.run();
            caller.<CallGuard>getOrEmpty(CallGuard.KEY).ifPresent(outer -> outer.awaitNested(ending));
        }
        ToolOutcome outcome = started ? outcomes.timedOut(stack) : outcomes.expired();
        if (!started) {
            ending.complete(outcome);
        }
        if (timedOut) {
            sink.success(outcome);
        }
    }

    private synchronized boolean isAwaited() {
        return waiter != null;
    }

    private synchronized @Nullable MonoSink<ToolOutcome> takeWaiter() {
        MonoSink<ToolOutcome> sink = waiter;
        waiter = null;
        return sink;
    }

    private synchronized void interrupt() {
        if (thread != null) {
            thread.interrupt();
        }
    }
}
