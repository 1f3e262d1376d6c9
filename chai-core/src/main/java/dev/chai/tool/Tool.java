package dev.chai.tool;

import dev.chai.model.ToolSpec;
import org.jspecify.annotations.Nullable;

/**
 * Something that the model can call. Most tools are {@link ChaiTool} methods; implement this for the rest. Equal tools
 * share their concurrency limit, so {@code equals} and {@code hashCode} must not depend on state that changes.
 */
public interface Tool {

    /** What the model is told. The spec is read once, when an agent is built. */
    ToolSpec spec();

    /** How calls are run. The policy is read once, when an agent is built. */
    default ToolPolicy policy() {
        return ToolPolicy.DEFAULT;
    }

    /**
     * Runs one call, on a tool thread, which is interrupted at the timeout.
     *
     * @param arguments a JSON object, as text
     * @return the result, or a {@code Mono} or {@code CompletionStage} of it. The model gets a string as it is and any
     *     other value as JSON
     * @throws ToolException to tell the model what went wrong. Of other exceptions the model learns only that the tool
     *     failed
     */
    @Nullable
    Object call(String arguments, ToolContext context) throws Exception;

    /**
     * Checks arguments without running anything, so that nobody is asked to approve a call that cannot run.
     *
     * @throws ToolException naming what the model should correct
     */
    default void check(String arguments) {}

    /**
     * Whether a call may go on after it was stopped, out of Chai's sight, as on another server. A repeat of such a call
     * is not run unless the tool is idempotent: it gets the first call's late result, or is told that the outcome is
     * unknown. A stopped call that certainly did nothing says so by failing with a {@code RejectedExecutionException}.
     */
    default boolean outlivesStop() {
        return false;
    }
}
