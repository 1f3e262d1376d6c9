package dev.chai.agent;

import dev.chai.conversation.internal.Keys;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A person's decision on a pending call. Chai records the approver; checking that they may decide is the application's
 * job.
 *
 * @param reason what the model is told of a denial
 */
public record Decision(
        String callId,
        boolean approved,
        String approver,
        @Nullable String reason) {

    public Decision {
        Objects.requireNonNull(callId, "callId");
        Keys.requireKey("approver", approver);
    }

    /** Lets the call run, with its stored arguments. */
    public static Decision approve(String callId, String approver) {
        return new Decision(callId, true, approver, null);
    }

    /** Keeps the call from running. The model gets the reason as the call's result, and the run goes on. */
    public static Decision deny(String callId, String approver, @Nullable String reason) {
        return new Decision(callId, false, approver, reason);
    }
}
