package dev.chai.conversation;

import dev.chai.model.FailureReason;
import org.jspecify.annotations.Nullable;

/** A store's refusal or fault. A run reports it as an {@code AgentError} with the same reason. */
public final class StoreException extends RuntimeException {

    private static final long serialVersionUID = 1L;

    private final FailureReason reason;

    StoreException(FailureReason reason, String message) {
        this(reason, message, null);
    }

    StoreException(FailureReason reason, String message, @Nullable Throwable cause) {
        super(message, cause);
        this.reason = reason;
    }

    static StoreException busy(boolean paused) {
        return new StoreException(
                FailureReason.CONVERSATION_BUSY,
                paused
                        ? "The conversation waits for an approval. Resume its run with a decision first."
                        : "Another run is using the conversation. Try again when it has ended.");
    }

    static StoreException lostClaim() {
        return new StoreException(
                FailureReason.CONVERSATION_BUSY,
                "The run lost its conversation, which was deleted or was claimed by another run after the claim expired.");
    }

    static StoreException notPaused() {
        return new StoreException(
                FailureReason.NOT_PENDING,
                "This agent has no paused run with that id. It is unknown, or it has been resumed, deleted or has expired.");
    }

    public FailureReason reason() {
        return reason;
    }
}
