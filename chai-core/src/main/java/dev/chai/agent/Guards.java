package dev.chai.agent;

import dev.chai.agent.Guardrail.Stage;
import dev.chai.agent.Guardrail.Verdict;
import dev.chai.model.FailureReason;
import dev.chai.model.Limit;
import dev.chai.model.Part;
import dev.chai.model.ToolSpec;
import dev.chai.tool.Tool;
import dev.chai.tool.ToolContext;
import dev.chai.tool.ToolExecution;
import dev.chai.tool.ToolJob;
import dev.chai.tool.ToolOutcome;
import dev.chai.tool.ToolPolicy;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;

/** Runs an agent's guardrails. Each check is run as a tool call is, which gives it a timeout, a bound and an identity. */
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
        for (Guardrail guardrail : run.agent.guardrails().getOrDefault(stage, List.of())) {
            checked = checked.flatMap(current -> check(guardrail, current, tool));
        }
        return checked;
    }

    private Mono<String> check(Guardrail guardrail, String text, @Nullable String tool) {
        Check check = new Check(guardrail, new Guardrail.Subject(run.info, text, tool, run.settings.context()));
        Limit.Value timeout = run.limits.value(Limit.GUARDRAIL_TIMEOUT);
        Part.ToolCall call = new Part.ToolCall("guardrail", guardrail.name(), "{}");
        ToolJob job = run.job(check, ToolPolicy.DEFAULT, call, "", run.now(), Duration.ofMillis(timeout.amount()));
        return new ToolExecution(job, run.agent.executor(), run.agent.scheduler())
                .run()
                .map(outcome -> {
                    Verdict verdict = outcome.isError() ? null : check.verdict;
                    run.emit(new RunEvent.GuardrailChecked(
                            run.info, guardrail.name(), guardrail.stage(), verdict, outcome));
                    if (verdict instanceof Verdict.Pass) {
                        return text;
                    }
                    if (verdict instanceof Verdict.Rewrite rewrite) {
                        return rewrite.text();
                    }
                    boolean late = outcome.status() == ToolOutcome.Status.TIMED_OUT
                            || outcome.status() == ToolOutcome.Status.EXPIRED;
                    String why = verdict instanceof Verdict.Reject reject
                            ? reject.reason()
                            : late ? "its check passed the " + timeout : "its check failed";
                    String message = "Rejected by the guardrail \"" + guardrail.name() + "\": " + why;
                    throw new RunFailure(
                            FailureReason.GUARDRAIL_REJECTED, message, late ? timeout : null, outcome.cause());
                });
    }

    /** Equal to other checks by the same guardrail, so that together they get one share of the threads. */
    private static final class Check implements Tool {

        private final Guardrail guardrail;
        private final Guardrail.Subject subject;
        volatile @Nullable Verdict verdict;

        Check(Guardrail guardrail, Guardrail.Subject subject) {
            this.guardrail = guardrail;
            this.subject = subject;
        }

        @Override
        public ToolSpec spec() {
            return new ToolSpec("guardrail", guardrail.name(), "{\"type\":\"object\"}");
        }

        @Override
        public String call(String arguments, ToolContext context) throws Exception {
            verdict = Objects.requireNonNull(guardrail.check(subject), "The guardrail gave no verdict");
            return "";
        }

        @Override
        @SuppressWarnings("ReferenceEquality")
        public boolean equals(@Nullable Object other) {
            return other instanceof Check check && guardrail == check.guardrail;
        }

        @Override
        public int hashCode() {
            return System.identityHashCode(guardrail);
        }
    }
}
