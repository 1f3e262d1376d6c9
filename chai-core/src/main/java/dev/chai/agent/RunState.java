package dev.chai.agent;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.chai.model.Limit;
import dev.chai.model.Limits;
import dev.chai.model.Message;
import java.time.Instant;
import java.util.concurrent.atomic.AtomicBoolean;

/** What the parts of one run share. The counters belong to the loop, which does one thing at a time. */
final class RunState {

    final Setup agent;
    final RunInfo info;
    final RunRequest.Fields request;
    final Message input;
    final Limits limits;
    final RunObserver.Watch watch;
    final Transcript transcript;
    final Instant deadline;
    final long deadlineNanos;

    int step;
    int toolCalls;
    int invalidOutputs;

    private final Events events;
    // The answer, a failure, the run timeout and a cancel race for this.
    private final AtomicBoolean ended = new AtomicBoolean();

    RunState(Setup agent, RunInfo info, RunRequest request, Events events, RunObserver.Watch watch) {
        this.agent = agent;
        this.info = info;
        this.request = request.fields;
        this.events = events;
        this.watch = watch;
        this.input = new Message(Message.Role.USER, this.request.input);
        this.limits = this.request.limits.orElse(agent.settings().limits());
        this.transcript = new Transcript(this.request.history, input);
        long timeout = limits.get(Limit.RUN_TIMEOUT);
        this.deadline = info.startedAt().plusMillis(timeout);
        this.deadlineNanos = now() + MILLISECONDS.toNanos(timeout);
    }

    void emit(RunEvent event) {
        events.emit(event);
    }

    long now() {
        return agent.scheduler().now(NANOSECONDS);
    }

    /** Whether this caller is the one that ends the run. */
    boolean end() {
        return ended.compareAndSet(false, true);
    }

    boolean hasEnded() {
        return ended.get();
    }
}
