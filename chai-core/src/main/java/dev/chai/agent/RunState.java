package dev.chai.agent;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.chai.conversation.internal.Checkpoint;
import dev.chai.conversation.internal.Turn;
import dev.chai.model.Limit;
import dev.chai.model.Limits;
import dev.chai.model.MemoryLimit;
import dev.chai.model.Message;
import dev.chai.model.Part;
import dev.chai.model.Usage;
import dev.chai.tool.Tool;
import dev.chai.tool.ToolContext;
import dev.chai.tool.ToolJob;
import dev.chai.tool.ToolPolicy;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;

/** What the parts of one run share. The counters belong to the loop, which does one thing at a time. */
final class RunState {

    final Setup agent;
    final RunInfo info;
    final Checkpoint.Settings settings;
    final Limits limits;
    final Transcript transcript;
    final Journal journal;
    final RunObserver.Watch watch;
    final MemoryLimit.Account memory;
    final Events events;
    final Approvals approvals = new Approvals(this);
    final Guards guards = new Guards(this);
    final Repeats repeats = new Repeats();

    /** When the run's own timer fires, on the scheduler's nanosecond clock. */
    final long timeoutAt;

    /** That time, or the earlier one at which a parent run stops waiting. */
    final Instant deadline;

    final long deadlineNanos;

    int step;
    int toolCalls;
    int invalidOutputs;

    volatile Checkpoint.@Nullable Requester requester;

    /** Ends the run with this cause. */
    volatile Consumer<Throwable> onFatal = error -> {};

    private final @Nullable RunState parent;
    private final @Nullable String parentKey;
    private final AtomicBoolean announced = new AtomicBoolean();

    // The answer, a failure, the run timeout and a cancel race for this.
    private final AtomicBoolean ended = new AtomicBoolean();

    private RunState(
            Setup agent,
            RunInfo info,
            Checkpoint.Settings settings,
            Transcript transcript,
            @Nullable Turn turn,
            long activeMillis,
            MemoryLimit.Account memory,
            Caller caller) {
        this.memory = memory;
        this.agent = agent;
        this.announced.set(info.resumes() > 0);
        this.info = info;
        this.settings = settings;
        this.limits = settings.limits();
        this.transcript = transcript;
        this.journal = new Journal(this, turn);
        this.events = new Events(agent.listeners(), caller.listener(), agent.scheduler());
        this.watch = SafeWatch.start(agent.observer(), info, caller.context());
        long left = limits.get(Limit.RUN_TIMEOUT) - activeMillis;
        this.timeoutAt = now() + MILLISECONDS.toNanos(left);
        Instant own = agent.clock().instant().plusMillis(left);
        ToolContext call = caller.toolCall();
        this.parent = caller.parent() == null ? null : caller.parent().run();
        this.parentKey = parent == null || call == null ? null : call.idempotencyKey();
        this.deadline = parent != null && call != null && call.deadline().isBefore(own) ? call.deadline() : own;
        this.deadlineNanos = timeoutAt - Duration.between(deadline, own).toNanos();
    }

    static RunState fresh(Setup agent, RunRequest request, @Nullable String outputSchema, Caller caller) {
        RunRequest.Fields asked = request.fields;
        String name = agent.settings().name();
        String id = caller.parent() == null
                ? agent.runIds().next()
                : caller.parent().childRunId();
        RunInfo info = new RunInfo(id, name, agent.clock().instant(), 0, asked.conversationId, caller.parentRunId());
        Checkpoint.Settings settings = new Checkpoint.Settings(
                asked.limits.orElse(agent.settings().limits()),
                asked.limits.get(Limit.TOOL_TIMEOUT) != 0,
                asked.context,
                asked.instructions,
                asked.options.orElse(agent.settings().options()),
                asked.toolChoice,
                outputSchema);
        Transcript transcript = new Transcript(
                asked.history,
                new Message(Message.Role.USER, asked.input),
                agent.guardrails().containsKey(Guardrail.Stage.INPUT));
        Turn turn = agent.store() == null ? null : new Turn(agent.store(), name, id, id);
        return new RunState(
                agent, info, settings, transcript, turn, 0, agent.memory().account(), caller);
    }

    /** A resume that asks for no type still holds the model to the schema that the run began with. */
    static RunState restored(
            Setup agent,
            String runId,
            Turn turn,
            Turn.Resumed resumed,
            @Nullable String outputSchema,
            MemoryLimit.Account memory,
            Caller caller) {
        Checkpoint stored = resumed.checkpoint();
        Checkpoint.Counters counters = stored.counters();
        RunInfo info = new RunInfo(
                runId,
                agent.settings().name(),
                counters.startedAt(),
                counters.resumes() + 1,
                resumed.pending().get(0).conversationId(),
                caller.parentRunId());
        Checkpoint.Settings settings =
                stored.settings().resumed(agent.settings().limits(), outputSchema);
        RunState state = new RunState(
                agent, info, settings, new Transcript(stored), turn, counters.activeMillis(), memory, caller);

        state.requester = stored.requester();
        state.step = counters.step();
        state.toolCalls = counters.toolCalls();
        state.invalidOutputs = counters.invalidOutputs();
        state.approvals.restore(stored.waiting(), resumed.pending());
        state.repeats.restore(stored.timedOut());
        state.repeats.addStored(resumed.unsettled());
        return state;
    }

    Checkpoint checkpoint() {
        long active = limits.get(Limit.RUN_TIMEOUT) - NANOSECONDS.toMillis(timeoutAt - now());
        return new Checkpoint(
                settings,
                new Checkpoint.Counters(
                        info.startedAt(),
                        active,
                        info.resumes(),
                        step,
                        toolCalls,
                        invalidOutputs,
                        Map.of("", transcript.reportedUsage()),
                        transcript.hasUsageGap()),
                transcript.messages(),
                transcript.window(),
                transcript.openResults(),
                approvals.indexes(),
                repeats.snapshot(),
                requester);
    }

    /** A call for the tool executor, within this run's bounds. */
    ToolJob job(Tool tool, ToolPolicy policy, Part.ToolCall call, String key, long since, Duration timeout) {
        int maxResultBytes = (int) Math.min(Integer.MAX_VALUE, limits.get(Limit.MAX_TOOL_RESULT_BYTES));
        return new ToolJob(
                tool,
                policy,
                call,
                info.runId(),
                key,
                settings.context(),
                since,
                timeout,
                deadline,
                ended::get,
                memory,
                agent.results(),
                maxResultBytes);
    }

    /**
     * The key of the run's call with this number. A child run that is repeated may call in another order, so its keys
     * come from its parent's call and from what each call asks.
     */
    String idempotencyKey(Part.ToolCall call, int number) {
        return parentKey == null ? info.runId() + "-" + number : repeats.keyByContent(parentKey, call);
    }

    void addUsage(Usage usage, boolean ofReply) {
        transcript.addUsage(usage, ofReply);
        if (parent != null) {
            parent.addUsage(usage, ofReply);
        }
    }

    /** Emits the first event of a new run, once. Events that come before it wait for it. */
    void announce() {
        if (announced.compareAndSet(false, true)) {
            events.begin(new RunEvent.RunStarted(info, transcript.checkedInput(), limits, watch.traceId()));
        }
    }

    /** For each source that signals on another thread. */
    <T> Mono<T> catchingFatal(Mono<T> source) {
        return FatalErrors.after(source, onFatal);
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
