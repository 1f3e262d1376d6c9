package dev.chai.agent.internal;

import dev.chai.agent.internal.TimedOutCalls.Earlier;
import dev.chai.tool.ToolOutcome;
import org.jspecify.annotations.Nullable;

/** What is done with a tool call. */
sealed interface Admission {

    /** The tool runs. If the call repeats an {@code earlier} one, it runs under that call's key. */
    record Start(@Nullable Earlier earlier) implements Admission {}

    /** The tool does not run, and the model gets this error. */
    record Refuse(ToolOutcome outcome) implements Admission {}

    /** The run pauses until a person decides. */
    record AwaitApproval() implements Admission {}

    /** The same call timed out earlier and may have had its effect, so this one first waits to see how that one ends. */
    record Join(Earlier earlier) implements Admission {}
}
