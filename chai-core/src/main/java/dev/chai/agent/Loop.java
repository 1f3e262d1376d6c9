package dev.chai.agent;

import dev.chai.conversation.DecidedApproval;
import dev.chai.model.FailureReason;
import dev.chai.model.Limit;
import dev.chai.model.Message;
import dev.chai.model.Part;
import dev.chai.tool.ToolException;
import java.util.List;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;

/** The agent loop: ask the model, run the tools it calls, and go round until it answers, pauses or reaches a limit. */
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
        return Mono.defer(run.journal::open).then(steps());
    }

    Mono<RunResult<T>> resume(List<DecidedApproval> decisions) {
        return Mono.defer(() -> afterTools(tools.resume(decisions))).switchIfEmpty(steps());
    }

    private Mono<RunResult<T>> steps() {
        return Mono.defer(this::step).repeat().next();
    }

    /** Gives the run's result, or nothing if another step is needed. */
    private Mono<RunResult<T>> step() {
        run.step++;
        return model.call().flatMap(reply -> {
            List<Part.ToolCall> calls = reply.toolCalls();
            return calls.isEmpty() ? answer(reply.text()) : callTools(calls);
        });
    }

    private Mono<RunResult<T>> callTools(List<Part.ToolCall> calls) {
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
            return null;
        }));
    }

    private Mono<RunResult<T>> answer(String text) {
        T value;
        try {
            value = output.read(text);
        } catch (ToolException invalid) {
            askAgain(String.valueOf(invalid.getMessage()));
            return Mono.empty();
        }
        return Mono.just(result(new RunResult.Answer<>(text, value)));
    }

    private RunResult<T> result(RunResult.@Nullable Answer<T> answer) {
        return new RunResult<>(run.info.runId(), answer, run.approvals.pending(), run.transcript.progress());
    }

    private void askAgain(String errors) {
        Limit.Value attempts = run.limits.value(Limit.MAX_OUTPUT_ATTEMPTS);
        if (++run.invalidOutputs >= attempts.amount()) {
            String message = "The model gave no valid answer within the " + attempts + ". " + errors;
            throw new RunFailure(FailureReason.INVALID_OUTPUT, message, attempts, null);
        }
        requireAnotherStep();
        run.transcript.add(Message.user("Your answer does not match the required JSON schema. " + errors
                + "\nReply with corrected JSON only."));
    }

    /** Checked before tools run, so that none runs for a result that would never be sent. */
    private void requireAnotherStep() {
        if (run.step >= run.limits.get(Limit.MAX_STEPS)) {
            throw reached(Limit.MAX_STEPS);
        }
        long allowed = run.limits.get(Limit.MAX_TOTAL_TOKENS);
        Long used = run.transcript.usage().totalTokens();
        if (allowed != 0 && used != null && used >= allowed) {
            throw reached(Limit.MAX_TOTAL_TOKENS);
        }
    }

    private RunFailure reached(Limit limit) {
        Limit.Value value = run.limits.value(limit);
        return new RunFailure(
                FailureReason.LIMIT_REACHED, "The run reached its " + value + " without an answer", value, null);
    }
}
