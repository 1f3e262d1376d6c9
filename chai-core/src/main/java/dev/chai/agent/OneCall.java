package dev.chai.agent;

import dev.chai.conversation.DecidedApproval;
import dev.chai.conversation.internal.CallIntent;
import dev.chai.model.Limit;
import dev.chai.model.Part;
import dev.chai.model.ToolChoice;
import dev.chai.tool.Tool;
import dev.chai.tool.ToolExecution;
import dev.chai.tool.ToolJob;
import dev.chai.tool.ToolOutcome;
import dev.chai.tool.ToolOutcome.Status;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;
import reactor.util.context.Context;

/** The rules for one tool call: whether it may run, approval, and the repeat of a call that timed out. */
final class OneCall {

    private static final int MAX_NAME_LENGTH = 128;
    private static final ToolOutcome UNKNOWN = ToolOutcome.error(
            Status.NO_RESULT,
            "The same call was stopped earlier, with its outcome unknown: it may have had its effect, so it is not run"
                    + " again.");

    private final RunState run;
    private final int step;
    private final int index;
    private final String idempotencyKey;
    private final Toolbox.@Nullable Entry tool;
    private final Duration timeout;
    private final @Nullable String childRunId;
    private Part.ToolCall call;
    private @Nullable ToolOutcome refusal;
    private boolean needsApproval;
    private @Nullable CallIntent intent;
    private Repeats.@Nullable Earlier repeated;

    OneCall(RunState run, int index, Part.ToolCall call, int callsInStep) {
        this.run = run;
        this.step = run.step;
        this.index = index;
        this.call = call;
        this.idempotencyKey = run.idempotencyKey(call, run.toolCalls - callsInStep + index + 1);
        this.tool = run.agent.toolbox().find(call.name());
        this.childRunId = tool != null && tool.tool() instanceof AgentTool
                ? run.agent.runIds().next()
                : null;
        Duration own = tool == null ? null : tool.policy().timeout();
        this.timeout = own != null && !run.settings.toolTimeoutFromRequest()
                ? own
                : Duration.ofMillis(run.limits.get(Limit.TOOL_TIMEOUT));
        if (tool == null) {
            String name = call.name().substring(0, Math.min(call.name().length(), MAX_NAME_LENGTH));
            refuse("There is no tool named \"" + name + "\". "
                    + run.agent.toolbox().suggestFor(name));
        } else if (run.settings.toolChoice().mode() == ToolChoice.Mode.NONE) {
            refuse("Tools may not be called in this run. Answer without them.");
        }
    }

    /** Whether {@link #screen} has anything to do. */
    boolean needsScreening() {
        return refusal == null && (requiresApproval() || run.guards.cover(Guardrail.Stage.TOOL_CALL));
    }

    /**
     * Lets guardrails rewrite or reject the call, and refuses one that would wait for approval only to fail. The history
     * keeps the model's own arguments.
     */
    Mono<Void> screen() {
        return run.guards
                .check(Guardrail.Stage.TOOL_CALL, call.arguments(), call.name())
                .doOnNext(arguments -> call = new Part.ToolCall(call.id(), call.name(), arguments))
                .filter(arguments -> requiresApproval())
                .flatMap(arguments -> {
                    Tool checker = Objects.requireNonNull(tool).tool();
                    return Errand.run(run, checker, call.name(), Limit.TOOL_TIMEOUT, () -> {
                        checker.check(arguments);
                        return true;
                    });
                })
                .doOnNext(checked -> refusal = checked.outcome().isError() ? checked.outcome() : null)
                .doOnError(RunFailure.class, rejection -> refuse(String.valueOf(rejection.getMessage())))
                .onErrorComplete(RunFailure.class)
                .then();
    }

    private boolean requiresApproval() {
        return tool != null && tool.policy().requiresApproval();
    }

    /** False if the call must first wait for an approval, which has then been requested. */
    boolean admit() {
        if (refusal != null || tool == null || !requiresApproval()) {
            return true;
        }
        needsApproval = true;
        if (!tool.policy().idempotent() && run.repeats.find(call) != null) {
            // The first execution's result may answer it.
            return true;
        }
        run.approvals.request(index, call);
        return false;
    }

    void decide(DecidedApproval decision) {
        if (!decision.approved()) {
            String reason = decision.reason() == null ? "." : ": " + decision.reason();
            refusal = ToolOutcome.error(Status.DENIED, "A person denied this call, and it did not run" + reason);
        }
    }

    /** What the conversation notes before the call runs; null if it is certain not to run. */
    @Nullable
    CallIntent intent() {
        if (refusal != null || tool == null) {
            return null;
        }
        Repeats.Earlier earlier = run.repeats.find(call);
        intent = new CallIntent(
                call, Repeats.fingerprint(call), earlier == null ? idempotencyKey : earlier.idempotencyKey());
        return intent;
    }

    void announce() {
        run.emit(new RunEvent.ToolStarted(run.info, step, call, tool != null, timeout, childRunId));
    }

    /** Completes when the call's result is in the transcript and stored, or it has come to need an approval. */
    Mono<Void> run(long since) {
        return run.watch
                .toolCall(call, tool != null, Mono.defer(() -> {
                    if (run.hasEnded()) {
                        return Mono.never();
                    }
                    if (refusal != null) {
                        return end(refusal);
                    }
                    run.transcript.setResult(index, Part.ToolResult.unknown(call));
                    return attempt(Objects.requireNonNull(tool), since);
                }))
                .flatMap(outcome -> run.journal.hasConversation()
                        ? run.journal.result(run.transcript.asStored(resultOf(outcome)), settledBy(outcome))
                        : Mono.empty());
    }

    /** The keys of the calls that need no more watching for repeats, once the model has this outcome. */
    private List<String> settledBy(ToolOutcome outcome) {
        List<String> keys = new ArrayList<>(2);
        if (repeated != null && outcome.hadEffect() && !outcome.equals(UNKNOWN)) {
            keys.add(repeated.idempotencyKey());
        }
        // A call's own key stays only if it ran under that key and timed out.
        if (repeated != null || outcome.status() != Status.TIMED_OUT) {
            keys.add(idempotencyKey);
        }
        return intent == null ? List.of() : keys;
    }

    /** Runs the tool, unless the same call timed out earlier and may still have, or has had, its effect. */
    private Mono<ToolOutcome> attempt(Toolbox.Entry tool, long since) {
        Repeats.Earlier earlier = run.repeats.find(call);
        repeated = earlier;
        if (earlier == null || tool.policy().idempotent()) {
            return execute(job(tool, earlier == null ? idempotencyKey : earlier.idempotencyKey(), since));
        }
        Mono<ToolOutcome> ending = earlier.elsewhere() && !earlier.ending().isDone()
                ? run.journal.awaitEnd(earlier.idempotencyKey()).doOnNext(earlier.ending()::complete)
                : Mono.fromFuture(earlier.ending(), true);
        return run.catchingFatal(ending.singleOptional()
                        .timeout(
                                timeout.minusNanos(run.now() - since),
                                Mono.just(Optional.empty()),
                                run.agent.scheduler()))
                .flatMap(ended -> {
                    if (tool.tool().outlivesStop()
                            && ended.map(ToolOutcome::status).orElse(null) != Status.EXPIRED) {
                        return end(ended.filter(late -> late.status() != Status.STOPPED)
                                .orElse(UNKNOWN));
                    }
                    if (ended.isEmpty()) {
                        return end(ToolOutcome.error(Status.TIMED_OUT, ToolJob.timeoutMessage(call, timeout)));
                    }
                    if (ended.get().hadEffect()) {
                        return end(ended.get());
                    }
                    if (needsApproval) {
                        run.approvals.request(index, call);
                        return Mono.empty();
                    }
                    ToolExecution again = job(tool, earlier.idempotencyKey(), since);
                    // Of two repeats in one step, one runs and the other waits for it.
                    return run.repeats.replace(call, earlier, again) ? execute(again) : attempt(tool, since);
                });
    }

    private ToolExecution job(Toolbox.Entry tool, String key, long since) {
        ToolJob job = run.job(tool.tool(), tool.policy(), call, key, since, timeout);
        return new ToolExecution(job, run.agent.executor(), run.agent.scheduler());
    }

    private Mono<ToolOutcome> execute(ToolExecution execution) {
        Mono<ToolOutcome> work = childRunId == null
                ? execution.run()
                : execution
                        .run()
                        .contextWrite(Context.of(AgentTool.Parent.class, new AgentTool.Parent(run, childRunId)));
        run.journal.started(execution, intent);
        ActiveRuns active = run.agent.activeRuns();
        execution.whenLeftToFinish(() -> active.awaitAtShutdown(execution.ending()));
        return run.catchingFatal(work).doOnCancel(() -> watch(execution)).doOnNext(outcome -> {
            run.journal.stoppedWaiting(execution, outcome.status() == Status.TIMED_OUT);
            ended(outcome);
            if (outcome.status() == Status.TIMED_OUT) {
                run.repeats.timedOut(call, execution);
                watch(execution);
            } else if (outcome.hadEffect()) {
                run.repeats.answered(call, execution);
            }
        });
    }

    private void watch(ToolExecution execution) {
        // Only these are kept, and not the run's history, for as long as the call goes on.
        Events events = run.events;
        RunInfo info = run.info;
        int ownStep = step;
        Part.ToolCall ownCall = call;
        execution.whenLate(late -> events.emit(new RunEvent.ToolFinishedLate(info, ownStep, ownCall, late)));
    }

    private void refuse(String message) {
        refusal = ToolOutcome.error(Status.REJECTED, message);
    }

    private Mono<ToolOutcome> end(ToolOutcome outcome) {
        ended(outcome);
        return Mono.just(outcome);
    }

    private void ended(ToolOutcome outcome) {
        if (outcome.status() == Status.TIMED_OUT && run.journal.hasConversation()) {
            // A later turn's model must not take a timeout for a failure.
            String unknown =
                    ToolJob.timeoutMessage(call, timeout) + " Its outcome is unknown: it may have had its effect.";
            run.transcript.storeAs(resultOf(outcome), Part.ToolResult.error(call, unknown));
        }
        run.transcript.setResult(index, resultOf(outcome));
        run.emit(
                switch (outcome.status()) {
                    case SUCCEEDED -> new RunEvent.ToolCompleted(run.info, step, call, outcome);
                    case TIMED_OUT, EXPIRED -> new RunEvent.ToolTimedOut(run.info, step, call, outcome, timeout);
                    default -> new RunEvent.ToolFailed(run.info, step, call, outcome);
                });
    }

    private Part.ToolResult resultOf(ToolOutcome outcome) {
        return new Part.ToolResult(call.id(), call.name(), outcome.content(), outcome.isError());
    }
}
