package dev.chai.conversation;

import dev.chai.model.FailureReason;
import org.jspecify.annotations.Nullable;

/** A store's refusal or fault. A run reports it as an {@code AgentError} with the same reason. */
public final class StoreException extends RuntimeException {

    private static final long serialVersionUID = 1L;

    private final FailureReason reason;

    public StoreException(FailureReason reason, String message) {
        this(reason, message, null);
    }

    public StoreException(FailureReason reason, String message, @Nullable Throwable cause) {
        super(message, cause);
        this.reason = reason;
    }

    public FailureReason reason() {
        return reason;
    }
}
