package dev.chai.agent.internal;

import dev.chai.agent.Guardrail.Stage;
import dev.chai.agent.internal.StepOutcome.Continue;
import dev.chai.agent.internal.StepOutcome.Finish;
import dev.chai.agent.internal.StepOutcome.Last;
import dev.chai.agent.internal.StepOutcome.Pause;
import dev.chai.conversation.DecidedApproval;
import dev.chai.conversation.PendingApproval;
import dev.chai.model.Message;
import dev.chai.model.Part;
import dev.chai.tool.ToolException;
import java.util.List;
import reactor.core.publisher.Mono;

/** The agent loop: ask the model, run the tools that it calls, and go round until it answers, pauses or reaches a limit. */
record Loop<T>(
        RunContext context,
        RunProgress progress,
        StepPlan.Planner planner,
        ModelCalls model,
        ToolCalls tools,
        GuardrailChecks guardrails,
        AnswerType<T> answerType) {

    /** Takes steps until one ends in {@link Finish} or {@link Pause}. */
    Mono<Last<T>> run() {
        return Mono.defer(this::step)
                .repeat()
                .mapNotNull(outcome -> outcome instanceof Last<T> last ? last : null)
                .next();
    }

    /** Completes the step at which the run paused. */
    Mono<StepOutcome<T>> resumeStep(List<DecidedApproval> decisions) {
        return Mono.defer(() -> tools.resume(plan(), decisions)).then(Mono.fromSupplier(this::afterTools));
    }

    private Mono<StepOutcome<T>> step() {
        // An agent that ran as a tool may have used up the run's tokens.
        progress.requireTokens(context.limits());
        progress.beginStep();
        StepPlan plan = plan();
        return model.call(plan)
                .flatMap(reply -> reply.toolCalls().isEmpty()
                        ? guardOutput(plan, reply).flatMap(this::answer)
                        : callTools(plan, plan.tools().convertArguments(reply)));
    }

    private StepPlan plan() {
        return planner.plan(progress.step(), progress.transcript.messages());
    }

    private Mono<StepOutcome<T>> callTools(StepPlan plan, Message reply) {
        List<Part.ToolCall> calls = reply.toolCalls();
        // Guardrails check only the final text, so no other text may stay where an application could show it.
        progress.transcript.addReply(guardrails.cover(Stage.OUTPUT) ? withoutText(reply) : reply);
        // No tool runs for a result that the model would never get.
        progress.requireAnotherStep(context.limits());
        progress.countToolCalls(calls.size(), context.limits());
        return tools.run(plan, calls).then(Mono.fromSupplier(this::afterTools));
    }

    private StepOutcome<T> afterTools() {
        List<PendingApproval> pending = progress.approvals.pending();
        if (!pending.isEmpty()) {
            return new Pause<>(pending);
        }
        progress.closeCalls();
        return new Continue<>();
    }

    private Mono<Message> guardOutput(StepPlan plan, Message reply) {
        if (!guardrails.cover(Stage.OUTPUT)) {
            return Mono.just(reply);
        }
        return guardrails.check(Stage.OUTPUT, reply.text(), null).map(text -> {
            model.showCheckedText(plan, text);
            return text.equals(reply.text()) ? reply : Message.assistant(text);
        });
    }

    private Mono<StepOutcome<T>> answer(Message reply) {
        progress.transcript.addReply(reply);
        String text = reply.text();
        return answerType
                .read(context, text)
                .<StepOutcome<T>>map(value -> new Finish<>(text, value))
                .onErrorResume(
                        ToolException.class, invalid -> Mono.just(askAgain(String.valueOf(invalid.getMessage()))));
    }

    private StepOutcome<T> askAgain(String errors) {
        progress.countInvalidOutput(errors, context.limits());
        progress.requireAnotherStep(context.limits());
        progress.transcript.add(Message.user("Your answer does not match the required JSON schema. " + errors
                + "\nReply with corrected JSON only."));
        return new Continue<>();
    }

    private static Message withoutText(Message reply) {
        return new Message(
                reply.role(),
                reply.parts().stream()
                        .filter(part -> !(part instanceof Part.Text))
                        .toList());
    }
}
