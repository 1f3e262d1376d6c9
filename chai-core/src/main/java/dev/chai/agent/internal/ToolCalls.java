package dev.chai.agent.internal;

import dev.chai.agent.Guardrail.Stage;
import dev.chai.conversation.DecidedApproval;
import dev.chai.conversation.internal.CallIntent;
import dev.chai.model.Limit;
import dev.chai.model.Part;
import dev.chai.model.ToolChoice;
import dev.chai.tool.Tool;
import dev.chai.tool.internal.execution.Work;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/**
 * Makes the tool calls of a step: plans them, has them screened, notes them in the conversation, and starts them. Each
 * call ends with exactly one result in the transcript, or waits for an approval.
 */
record ToolCalls(
        RunContext context,
        RunProgress progress,
        Journal journal,
        GuardrailChecks guardrails,
        CallKeys keys,
        RunIds runIds,
        RunRegistry registry,
        boolean parallel) {

    private static final int MAX_NAME_LENGTH = 128;

    Mono<Void> run(StepPlan plan, List<Part.ToolCall> asked) {
        List<PlannedCall> calls = new ArrayList<>(asked.size());
        for (int i = 0; i < asked.size(); i++) {
            calls.add(planCall(plan, i, asked.get(i), asked.size()));
        }
        if (calls.stream().noneMatch(this::needsScreening)) {
            return runOrHold(calls);
        }
        return Flux.fromIterable(calls)
                .flatMapSequential(call -> needsScreening(call) ? screen(call) : Mono.just(call))
                .collectList()
                .flatMap(this::runOrHold);
    }

    /** Runs the approved calls of the step at which the run paused, and answers the denied ones. */
    Mono<Void> resume(StepPlan plan, List<DecidedApproval> decisions) {
        List<Part.ToolResult> open = progress.transcript.openResults();
        List<ToolInvocation> calls = new ArrayList<>();
        List<Part.ToolResult> noLongerWaiting = new ArrayList<>();
        for (DecidedApproval decision : decisions) {
            int index = progress.approvals.remove(decision.call());
            Part.ToolCall stored = new Part.ToolCall(
                    open.get(index).callId(),
                    decision.call().tool(),
                    decision.call().arguments());
            calls.add(invocationOf(planCall(plan, index, stored, open.size()).decided(decision)));
            if (decision.approved()) {
                noLongerWaiting.add(Part.ToolResult.unknown(stored));
            }
        }
        return writeAheadAndRun(calls, noLongerWaiting);
    }

    private PlannedCall planCall(StepPlan plan, int index, Part.ToolCall call, int callsInStep) {
        Toolbox.Entry tool = plan.tools().find(call.name());
        Duration ownTimeout = tool == null || context.settings().toolTimeoutFromRequest()
                ? null
                : tool.policy().timeout();
        PlannedCall planned = new PlannedCall(
                plan.number(),
                index,
                call,
                tool,
                keys.idempotencyKey(call, progress.toolCalls() - callsInStep + index + 1),
                ownTimeout != null ? ownTimeout : context.timeout(Limit.TOOL_TIMEOUT),
                tool != null && tool.tool() instanceof AgentTool ? runIds.next() : null,
                tool != null && tool.policy().requiresApproval(),
                null);
        if (tool == null) {
            String name = call.name().substring(0, Math.min(call.name().length(), MAX_NAME_LENGTH));
            return planned.rejected(
                    "There is no tool named \"" + name + "\". " + plan.tools().suggestFor(name));
        }
        return plan.toolChoice().mode() == ToolChoice.Mode.NONE
                ? planned.rejected("Tools may not be called in this run. Answer without them.")
                : planned;
    }

    private boolean needsScreening(PlannedCall call) {
        return call.refusal() == null && (call.needsApproval() || guardrails.cover(Stage.TOOL_CALL));
    }

    /** Lets guardrails rewrite or reject the call. The history keeps the model's own arguments. */
    private Mono<PlannedCall> screen(PlannedCall asked) {
        return guardrails
                .check(Stage.TOOL_CALL, asked.call().arguments(), asked.call().name())
                .map(asked::withArguments)
                .flatMap(call -> call.needsApproval() ? checkArguments(call) : Mono.just(call))
                .onErrorResume(RunFailure.class, e -> Mono.just(asked.rejected(String.valueOf(e.getMessage()))));
    }

    /** Nobody is asked to approve a call that could only fail. */
    private Mono<PlannedCall> checkArguments(PlannedCall call) {
        Tool tool = call.knownTool().tool();
        String name = call.call().name();
        return Callbacks.run(context, tool, name, Work.labelOfTool(name), Limit.TOOL_TIMEOUT, () -> {
                    tool.check(call.call().arguments());
                    return true;
                })
                .map(checked -> checked.outcome().isError() ? call.refused(checked.outcome()) : call);
    }

    /** Holds back the calls that await an approval, and runs the others. */
    private Mono<Void> runOrHold(List<PlannedCall> calls) {
        List<ToolInvocation> toRun = new ArrayList<>(calls.size());
        for (PlannedCall call : calls) {
            ToolInvocation invocation = invocationOf(call);
            if (call.needsApproval() && call.admission(progress.timedOutCalls) instanceof Admission.AwaitApproval) {
                invocation.requestApproval();
            } else {
                toRun.add(invocation);
            }
        }
        return writeAheadAndRun(toRun, List.of());
    }

    private ToolInvocation invocationOf(PlannedCall call) {
        return new ToolInvocation(call, context, progress, journal, registry);
    }

    private Mono<Void> writeAheadAndRun(List<ToolInvocation> calls, List<Part.ToolResult> noLongerWaiting) {
        if (!journal.hasConversation()) {
            return runAll(calls);
        }
        List<CallIntent> intents = calls.stream()
                .map(ToolInvocation::declareIntent)
                .filter(Objects::nonNull)
                .toList();
        return journal.writeAhead(intents, noLongerWaiting).then(Mono.defer(() -> runAll(calls)));
    }

    private Mono<Void> runAll(List<ToolInvocation> calls) {
        return parallel
                ? runTogether(calls)
                : Flux.fromIterable(calls)
                        .concatMap(call -> runTogether(List.of(call)))
                        .then();
    }

    /**
     * The calls' timeouts begin at one instant. Otherwise a call that times out would free its thread for a queued call
     * that is about to expire.
     */
    private Mono<Void> runTogether(List<ToolInvocation> calls) {
        calls.forEach(ToolInvocation::emitStarted);
        long since = context.now();
        return calls.size() == 1
                ? calls.get(0).run(since)
                : Mono.when(calls.stream().map(call -> call.run(since)).toList());
    }
}
