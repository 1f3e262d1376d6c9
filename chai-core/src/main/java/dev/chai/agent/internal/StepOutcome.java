package dev.chai.agent.internal;

import dev.chai.conversation.PendingApproval;
import java.util.List;

/** How a step ends. */
public sealed interface StepOutcome<T> {

    /** The model is asked again. */
    record Continue<T>() implements StepOutcome<T> {}

    /** The step is the last one for now. */
    sealed interface Last<T> extends StepOutcome<T> {}

    /** The model has answered. */
    record Finish<T>(String text, T output) implements Last<T> {}

    /** Calls wait for a decision. */
    record Pause<T>(List<PendingApproval> pending) implements Last<T> {}
}
