package dev.chai.agent;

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
import java.util.Objects;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;

/**
 * Application code other than a tool, such as a guardrail or a validator, run as a tool call is: with the caller's
 * identity, a timeout and a share of the threads, but on threads that tools cannot take. Errands of one owner have one share.
 */
final class Errand<V> implements Tool {

    /** How it went. There is a value only if it succeeded. */
    record Result<V>(@Nullable V value, ToolOutcome outcome) {

        /** Whether it got no thread, or timed out after spending more than a tenth of its time waiting for one. */
        boolean overloaded() {
            return switch (outcome.status()) {
                case REJECTED, EXPIRED -> true;
                case TIMED_OUT -> outcome.queueTime().multipliedBy(9).compareTo(outcome.runTime()) > 0;
                default -> false;
            };
        }
    }

    private final Object owner;
    private final Callable<V> work;
    private volatile @Nullable V value;

    private Errand(Object owner, Callable<V> work) {
        this.owner = owner;
        this.work = work;
    }

    static <V> Mono<Result<V>> run(RunState run, Object owner, String name, Limit timeout, Callable<V> work) {
        Errand<V> errand = new Errand<>(owner, work);
        Part.ToolCall call = new Part.ToolCall(name, name, "{}");
        ToolJob job =
                run.job(errand, ToolPolicy.DEFAULT, call, "", run.now(), Duration.ofMillis(run.limits.get(timeout)));
        ToolExecution execution = new ToolExecution(job, run.agent.executor().forChecks(), run.agent.scheduler());
        return run.catchingFatal(execution.run())
                .map(outcome -> new Result<>(outcome.isError() ? null : errand.value, outcome));
    }

    @Override
    public ToolSpec spec() {
        return new ToolSpec("errand", "Never offered to a model", "{\"type\":\"object\"}");
    }

    @Override
    public String call(String arguments, ToolContext context) throws Exception {
        value = Objects.requireNonNull(work.call(), "It returned null");
        return "";
    }

    @Override
    @SuppressWarnings("ReferenceEquality")
    public boolean equals(@Nullable Object other) {
        return other instanceof Errand<?> errand && owner == errand.owner;
    }

    @Override
    public int hashCode() {
        return System.identityHashCode(owner);
    }
}
