package dev.chai.agent.internal;

import dev.chai.agent.Guardrail;
import dev.chai.agent.Guardrail.Stage;
import dev.chai.agent.Guardrail.Verdict;
import dev.chai.agent.RunEvent;
import dev.chai.model.FailureReason;
import dev.chai.model.Limit;
import dev.chai.tool.ToolOutcome;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;

/** Runs an agent's guardrails. */
record GuardrailChecks(RunContext context, Map<Stage, List<Guardrail>> byStage) {

    boolean cover(Stage stage) {
        return byStage.containsKey(stage);
    }

    /** The text as the stage's guardrails leave it, or a {@link RunFailure} that says which rejected it. */
    Mono<String> check(Stage stage, String text, @Nullable String tool) {
        Mono<String> checked = Mono.just(text);
        List<Guardrail> guardrails = byStage.getOrDefault(stage, List.of());
        for (int i = 0; i < guardrails.size(); i++) {
            Guardrail guardrail = guardrails.get(i);
            boolean last = i == guardrails.size() - 1;
            checked = checked.flatMap(current -> {
                Guardrail.Subject subject = new Guardrail.Subject(
                        context.info(), current, tool, context.settings().context());
                return Callbacks.run(
                                context,
                                guardrail,
                                guardrail.name(),
                                "Guardrail \"" + guardrail.name() + "\"",
                                Limit.GUARDRAIL_TIMEOUT,
                                () -> guardrail.check(subject))
                        .map(result -> apply(guardrail, result, current, last));
            });
        }
        return checked;
    }

    private String apply(Guardrail guardrail, Callbacks.Result<Verdict> result, String text, boolean last) {
        Verdict verdict = result.value();
        ToolOutcome check = result.outcome();
        // A later guardrail may remove more, which listeners must not have seen by then.
        Verdict shown = verdict instanceof Verdict.Rewrite && !last ? Verdict.rewrite("") : verdict;
        context.emit(new RunEvent.GuardrailChecked(context.info(), guardrail.name(), guardrail.stage(), shown, check));
        if (result.overloaded()) {
            throw new RunFailure(
                    FailureReason.OVERLOADED, "No thread is free for the guardrail \"" + guardrail.name() + "\"");
        }
        if (verdict instanceof Verdict.Pass) {
            return text;
        }
        if (verdict instanceof Verdict.Rewrite rewrite) {
            return rewrite.text();
        }
        Limit.Value timeout = check.isTimeout() ? context.limits().value(Limit.GUARDRAIL_TIMEOUT) : null;
        String why = verdict instanceof Verdict.Reject reject
                ? reject.reason()
                : timeout != null ? "its check passed the " + timeout : "its check failed";
        String message = "Rejected by the guardrail \"" + guardrail.name() + "\": " + why;
        throw new RunFailure(FailureReason.GUARDRAIL_REJECTED, message, timeout, check.cause());
    }
}
