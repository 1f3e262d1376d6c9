package dev.chai.model;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** A failed model call. Neither its message nor its cause may hold a credential. */
public final class ModelException extends RuntimeException {

    private static final long serialVersionUID = 1L;

    private final FailureReason reason;
    private final boolean retryable;
    private final transient Details details;
    private final Limit.@Nullable Value limit;

    /**
     * What the provider said beside its message; each value is null where it said nothing.
     *
     * @param status the HTTP status
     * @param code the provider's error code or type, or its finish reason
     * @param retryAfter how long the provider asked to wait, which is more than zero
     * @param usage what the failed call used, as for a reply that was cut off or refused
     * @param partialText the answer text that arrived before the failure
     */
    public record Details(
            @Nullable Integer status,
            @Nullable String code,
            @Nullable String requestId,
            @Nullable Duration retryAfter,
            Usage usage,
            String partialText) {

        /** Nothing came from the provider. */
        public static final Details NONE = new Details(null, null, null, null, Usage.UNKNOWN, "");
    }

    /** A failure that is not retried. */
    public ModelException(FailureReason reason, String message) {
        this(reason, message, false, Details.NONE, null);
    }

    /** A failure with all that is known of it. */
    public ModelException(
            FailureReason reason, String message, boolean retryable, Details details, @Nullable Throwable cause) {
        this(reason, message, retryable, details, cause, null);
    }

    private ModelException(
            FailureReason reason,
            String message,
            boolean retryable,
            Details details,
            @Nullable Throwable cause,
            Limit.@Nullable Value limit) {
        // The stack would show only an event loop; the caller's is on the AgentError.
        super(message, cause, true, false);
        this.reason = reason;
        this.retryable = retryable;
        this.details = details;
        this.limit = limit;
    }

    /** A call that one of its timers stopped. Only the timers of a single attempt leave room for another. */
    public static ModelException timedOut(Limit.Value timer) {
        Limit fired = timer.limit();
        String message = "Model call timed out after " + timer.amount() + "ms (" + fired.key() + ")";
        boolean retryable = fired != Limit.MODEL_TIMEOUT;
        return new ModelException(FailureReason.MODEL_TIMEOUT, message, retryable, Details.NONE, null, timer);
    }

    /** This failure without the answer text that came before it. */
    public ModelException withoutPartialText() {
        Details all = details();
        Details rest = new Details(all.status, all.code, all.requestId, all.retryAfter, all.usage, "");
        return new ModelException(reason, getMessage(), retryable, rest, getCause(), limit);
    }

    /** The timer that fired, if one did. */
    public Limit.@Nullable Value limit() {
        return limit;
    }

    public FailureReason reason() {
        return reason;
    }

    /** Whether the same request may succeed if it is sent again. */
    public boolean retryable() {
        return retryable;
    }

    public Details details() {
        return details == null ? Details.NONE : details;
    }

    @Override
    public String getMessage() {
        return String.valueOf(super.getMessage());
    }
}
