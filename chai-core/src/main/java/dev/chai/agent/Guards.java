package dev.chai.agent;

import dev.chai.agent.Guardrail.Stage;
import dev.chai.agent.Guardrail.Verdict;
import dev.chai.model.FailureReason;
import dev.chai.model.Limit;
import dev.chai.tool.ToolOutcome;
import java.util.List;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;

/** Runs an agent's guardrails. */
final class Guards {

    private final RunState run;

    Guards(RunState run) {
        this.run = run;
    }

    boolean cover(Stage stage) {
        return run.agent.guardrails().containsKey(stage);
    }

    /** The text as the stage's guardrails leave it, or a {@link RunFailure} that says which rejected it. */
    Mono<String> check(Stage stage, String text, @Nullable String tool) {
        Mono<String> checked = Mono.just(text);
        List<Guardrail> guardrails = run.agent.guardrails().getOrDefault(stage, List.of());
        for (int i = 0; i < guardrails.size(); i++) {
            Guardrail guardrail = guardrails.get(i);
            boolean last = i == guardrails.size() - 1;
            checked = checked.flatMap(current -> {
                Guardrail.Subject subject = new Guardrail.Subject(run.info, current, tool, run.settings.context());
                return Errand.run(
                                run,
                                guardrail,
                                guardrail.name(),
                                Limit.GUARDRAIL_TIMEOUT,
                                () -> guardrail.check(subject))
                        .map(result -> apply(guardrail, result, current, last));
            });
        }
        return checked;
    }

    private String apply(Guardrail guardrail, Errand.Result<Verdict> result, String text, boolean last) {
        Verdict verdict = result.value();
        ToolOutcome check = result.outcome();
        // A later guardrail may remove more, which listeners must not have seen by then.
        Verdict shown = verdict instanceof Verdict.Rewrite && !last ? Verdict.rewrite("") : verdict;
        run.emit(new RunEvent.GuardrailChecked(run.info, guardrail.name(), guardrail.stage(), shown, check));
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
        Limit.Value timeout = check.isTimeout() ? run.limits.value(Limit.GUARDRAIL_TIMEOUT) : null;
        String why = verdict instanceof Verdict.Reject reject
                ? reject.reason()
                : timeout != null ? "its check passed the " + timeout : "its check failed";
        String message = "Rejected by the guardrail \"" + guardrail.name() + "\": " + why;
        throw new RunFailure(FailureReason.GUARDRAIL_REJECTED, message, timeout, check.cause());
    }
}
