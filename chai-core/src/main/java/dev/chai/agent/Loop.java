package dev.chai.agent;

import dev.chai.agent.Guardrail.Stage;
import dev.chai.conversation.DecidedApproval;
import dev.chai.model.FailureReason;
import dev.chai.model.Limit;
import dev.chai.model.Message;
import dev.chai.model.Part;
import dev.chai.tool.CallerContext;
import dev.chai.tool.ToolException;
import java.util.List;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;

/**
 * The agent loop: ask the model, run the tools it calls, and go round until it answers, pauses or reaches a limit. Each
 * method gives the run's result, or nothing if another step is needed.
 */
final class Loop<T> {

    private final RunState run;
    private final Output<T> output;
    private final ModelCalls model;
    private final ToolCalls tools;

    Loop(RunState run, Output<T> output, boolean live) {
        this.run = run;
        this.output = output;
        this.model = new ModelCalls(run, live);
        this.tools = new ToolCalls(run);
    }

    Mono<RunResult<T>> begin() {
        return Mono.deferContextual(caller -> {
            run.requester = CallerContext.SECURITY ? RequesterIdentity.of(caller) : null;
            return run.journal.open().then(Mono.defer(this::guardInput)).then(steps());
        });
    }

    /** The approved calls run as whoever resumes, and all that follows as the requester. */
    Mono<RunResult<T>> resume(List<DecidedApproval> decisions) {
        return Mono.defer(() -> afterTools(tools.resume(decisions)))
                .switchIfEmpty(CallerContext.SECURITY ? RequesterIdentity.restore(run, steps()) : steps());
    }

    private Mono<?> guardInput() {
        return run.guards.cover(Stage.INPUT)
                ? run.guards
                        .check(Stage.INPUT, run.transcript.input().text(), null)
                        .doOnNext(text -> {
                            run.transcript.setInputText(text);
                            run.announce();
                        })
                : Mono.empty();
    }

    private Mono<RunResult<T>> steps() {
        return Mono.defer(this::step).repeat().next();
    }

    private Mono<RunResult<T>> step() {
        // An agent that ran as a tool may have used the rest.
        requireTokens();
        run.step++;
        return model.call()
                .flatMap(reply -> reply.toolCalls().isEmpty()
                        ? guardOutput(reply).flatMap(this::answer)
                        : callTools(run.agent.toolbox().converted(reply)));
    }

    private Mono<RunResult<T>> callTools(Message reply) {
        List<Part.ToolCall> calls = reply.toolCalls();
        // Guardrails check only the final text, so no other may stay where an application could show it.
        run.transcript.addReply(run.guards.cover(Stage.OUTPUT) ? withoutText(reply) : reply);
        requireAnotherStep();
        run.toolCalls += calls.size();
        if (run.toolCalls > run.limits.get(Limit.MAX_TOOL_CALLS)) {
            throw reached(Limit.MAX_TOOL_CALLS);
        }
        return afterTools(tools.run(calls));
    }

    private Mono<RunResult<T>> afterTools(Mono<Void> calls) {
        return calls.then(Mono.fromSupplier(() -> {
            if (!run.approvals.isEmpty()) {
                return result(null);
            }
            run.transcript.closeCalls();
            run.repeats.endStep();
            return null;
        }));
    }

    private Mono<Message> guardOutput(Message reply) {
        if (!run.guards.cover(Stage.OUTPUT)) {
            return Mono.just(reply);
        }
        return run.guards.check(Stage.OUTPUT, reply.text(), null).map(text -> {
            model.release(text);
            return text.equals(reply.text()) ? reply : Message.assistant(text);
        });
    }

    private Mono<RunResult<T>> answer(Message reply) {
        run.transcript.addReply(reply);
        String text = reply.text();
        return output.read(run, text)
                .map(value -> result(new RunResult.Answer<>(text, value)))
                .onErrorResume(ToolException.class, invalid -> askAgain(String.valueOf(invalid.getMessage())));
    }

    private Mono<RunResult<T>> askAgain(String errors) {
        Limit.Value attempts = run.limits.value(Limit.MAX_OUTPUT_ATTEMPTS);
        if (++run.invalidOutputs >= attempts.amount()) {
            String message = "The model gave no valid answer within the " + attempts + ". " + errors;
            throw new RunFailure(FailureReason.INVALID_OUTPUT, message, attempts, null);
        }
        requireAnotherStep();
        run.transcript.add(Message.user("Your answer does not match the required JSON schema. " + errors
                + "\nReply with corrected JSON only."));
        return Mono.empty();
    }

    private static Message withoutText(Message reply) {
        return new Message(
                reply.role(),
                reply.parts().stream()
                        .filter(part -> !(part instanceof Part.Text))
                        .toList());
    }

    private RunResult<T> result(RunResult.@Nullable Answer<T> answer) {
        return new RunResult<>(run.info.runId(), answer, run.approvals.pending(), run.transcript.progress());
    }

    /** Checked before tools run, so that none runs for a result that would never be sent. */
    private void requireAnotherStep() {
        if (run.step >= run.limits.get(Limit.MAX_STEPS)) {
            throw reached(Limit.MAX_STEPS);
        }
        requireTokens();
    }

    private void requireTokens() {
        long allowed = run.limits.get(Limit.MAX_TOTAL_TOKENS);
        Long used = allowed == 0 ? null : run.transcript.reportedUsage().totalTokens();
        if (used != null && used >= allowed) {
            throw reached(Limit.MAX_TOTAL_TOKENS);
        }
    }

    private RunFailure reached(Limit limit) {
        Limit.Value value = run.limits.value(limit);
        return new RunFailure(
                FailureReason.LIMIT_REACHED, "The run reached its " + value + " without an answer", value, null);
    }
}
