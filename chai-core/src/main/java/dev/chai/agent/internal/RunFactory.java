package dev.chai.agent.internal;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.chai.agent.Guardrail.Stage;
import dev.chai.agent.RunEvent;
import dev.chai.agent.RunInfo;
import dev.chai.agent.RunObserver;
import dev.chai.conversation.DecidedApproval;
import dev.chai.conversation.internal.Checkpoint;
import dev.chai.conversation.internal.Turn;
import dev.chai.model.ChatModel;
import dev.chai.model.Limit;
import dev.chai.model.Limits;
import dev.chai.model.MemoryLimit;
import dev.chai.model.Message;
import dev.chai.tool.ToolContext;
import dev.chai.tool.internal.execution.CallerContext;
import dev.chai.tool.internal.execution.Job;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;

/** Puts the parts of a run together, for a new run or for one that is resumed. */
final class RunFactory<T> {

    private final AgentRuntime agent;
    private final Caller caller;
    private final RunContext context;
    private final RunProgress progress;
    private final Journal journal;
    private final GuardrailChecks guardrails;
    private final Loop<T> loop;

    /** @param activeMillis the part of the run timeout that was used before a pause */
    private RunFactory(
            AgentRuntime agent,
            Caller caller,
            RunInfo info,
            Checkpoint.Settings settings,
            long activeMillis,
            MemoryLimit.Account memory,
            RunProgress progress,
            @Nullable Turn turn,
            AnswerType<T> answerType) {
        Limits limits = settings.limits();
        long millisLeft = limits.get(Limit.RUN_TIMEOUT) - activeMillis;
        long timeoutAt = agent.scheduler().now(NANOSECONDS) + MILLISECONDS.toNanos(millisLeft);
        Instant ownDeadline = agent.clock().instant().plusMillis(millisLeft);
        // A sub-agent's run has no more time than the tool call that started it.
        ToolContext parentCall = caller.parent() == null ? null : caller.toolCall();
        Instant deadline =
                parentCall != null && parentCall.deadline().isBefore(ownDeadline) ? parentCall.deadline() : ownDeadline;
        AtomicBoolean ended = new AtomicBoolean();
        int maxResultBytes = (int) Math.min(Integer.MAX_VALUE, limits.get(Limit.MAX_TOOL_RESULT_BYTES));
        Job.RunScope scope = new Job.RunScope(
                info.runId(),
                settings.context(),
                deadline,
                ended::get,
                memory,
                agent.results(),
                maxResultBytes,
                agent.executor(),
                agent.scheduler());
        EventDispatcher events = new EventDispatcher(agent.listeners(), caller.listener(), agent.scheduler());
        RunObserver.Watch watch = SafeWatch.start(agent.observer(), info, caller.context());

        this.agent = agent;
        this.caller = caller;
        this.progress = progress;
        context = new RunContext(
                info, settings, timeoutAt, agent.clock(), scope, events, watch, ended, new CompletableFuture<>());
        journal = new Journal(context, progress.transcript, turn);
        guardrails = new GuardrailChecks(context, agent.guardrails());
        ChatModel model = agent.models()
                .forRun(
                        limits,
                        timeoutAt - Duration.between(deadline, ownDeadline).toNanos(),
                        watch::modelCall);
        CallKeys keys = new CallKeys(info.runId(), parentCall == null ? null : parentCall.idempotencyKey());
        loop = new Loop<>(
                context,
                progress,
                StepPlan.Planner.of(agent, model, settings),
                new ModelCalls(
                        context, progress.transcript, progress.usage, caller.live(), guardrails.cover(Stage.OUTPUT)),
                new ToolCalls(
                        context,
                        progress,
                        journal,
                        guardrails,
                        keys,
                        agent.runIds(),
                        agent.registry(),
                        agent.settings().parallelTools()),
                guardrails,
                answerType);
    }

    static <T> Run<T> begin(AgentRuntime agent, RequestFields request, AnswerType<T> answerType, Caller caller) {
        String name = agent.settings().name();
        String id = caller.parent() == null
                ? agent.runIds().next()
                : caller.parent().childRunId();
        RunInfo info = new RunInfo(id, name, agent.clock().instant(), 0, request.conversationId, caller.parentRunId());
        Checkpoint.Settings settings = new Checkpoint.Settings(
                request.limits.orElse(agent.settings().limits()),
                request.limits.get(Limit.TOOL_TIMEOUT) != 0,
                request.context,
                request.instructions,
                request.options.orElse(agent.settings().options().withExtraBody(null)),
                request.toolChoice,
                answerType.schema());
        Transcript transcript = new Transcript(
                request.history,
                new Message(Message.Role.USER, request.input),
                agent.guardrails().containsKey(Stage.INPUT));
        Turn turn = agent.store() == null ? null : new Turn(agent.store(), name, id, id);
        RunProgress progress = new RunProgress(transcript, caller.parentUsage());
        return new RunFactory<>(agent, caller, info, settings, 0, agent.memory().account(), progress, turn, answerType)
                .newRun();
    }

    static <T> Run<T> resume(
            AgentRuntime agent,
            String runId,
            Turn turn,
            Turn.Resumed resumed,
            AnswerType<T> answerType,
            MemoryLimit.Account memory,
            Caller caller) {
        Checkpoint stored = resumed.checkpoint();
        Checkpoint.Counters counters = stored.counters();
        RunInfo info = new RunInfo(
                runId,
                agent.settings().name(),
                counters.startedAt(),
                counters.resumes() + 1,
                resumed.conversationId(),
                caller.parentRunId());
        // A resume that asks for no type still holds the model to the schema that the run began with.
        Checkpoint.Settings settings =
                stored.settings().resumed(agent.settings().limits(), answerType.schema());
        RunProgress progress = new RunProgress(stored, resumed.pending(), caller.parentUsage());
        progress.timedOutCalls.addFromConversation(resumed.unsettled());
        return new RunFactory<>(
                        agent, caller, info, settings, counters.activeMillis(), memory, progress, turn, answerType)
                .resumedRun(resumed.decisions());
    }

    /** A new run leases and loads its conversation, has its input checked, and then loops. */
    private Run<T> newRun() {
        if (!guardrails.cover(Stage.INPUT)) {
            Run.emitStarted(context, progress);
        }
        return runOf(Mono.deferContextual(identity -> {
            progress.requester = CallerContext.SECURITY ? RequesterIdentity.of(identity) : null;
            return journal.leaseAndLoad(progress.timedOutCalls::addFromConversation)
                    .then(Mono.defer(this::guardInput))
                    .then(loop.run());
        }));
    }

    private Mono<?> guardInput() {
        return !guardrails.cover(Stage.INPUT)
                ? Mono.empty()
                : guardrails
                        .check(Stage.INPUT, progress.transcript.input().text(), null)
                        .doOnNext(text -> {
                            progress.transcript.setInputText(text);
                            Run.emitStarted(context, progress);
                        });
    }

    /** The approved calls run as whoever resumes, and all later steps as the requester. */
    private Run<T> resumedRun(List<DecidedApproval> decisions) {
        context.events()
                .emitFirst(() -> new RunEvent.RunResumed(
                        context.info(), decisions, context.watch().traceId()));
        Mono<StepOutcome.Last<T>> laterSteps = CallerContext.SECURITY
                ? RequesterIdentity.runAs(progress.requester, agent, context, loop.run())
                : loop.run();
        return runOf(loop.resumeStep(decisions)
                .flatMap(outcome -> outcome instanceof StepOutcome.Last<T> last ? Mono.just(last) : laterSteps));
    }

    private Run<T> runOf(Mono<StepOutcome.Last<T>> steps) {
        return new Run<>(agent, caller, context, progress, journal, steps);
    }
}
