package dev.chai.agent;

import dev.chai.agent.internal.RunFailure;
import dev.chai.agent.internal.RunSnapshot;
import dev.chai.conversation.StoreException;
import dev.chai.model.FailureReason;
import dev.chai.model.Limit;
import dev.chai.model.Message;
import dev.chai.model.ModelException;
import dev.chai.model.Usage;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A run that ended without a whole answer. */
public final class AgentError extends RuntimeException {

    private static final long serialVersionUID = 1L;

    private final FailureReason reason;
    private final String runId;
    private final Limit.@Nullable Value limit;
    private final transient @Nullable RunSnapshot progress;

    /** For the engine. */
    public AgentError(String runId, Throwable error, RunSnapshot progress) {
        super(
                error instanceof RunFailure || error instanceof ModelException || error instanceof StoreException
                        ? error.getMessage()
                        : "The run failed: " + error,
                error instanceof RunFailure ? error.getCause() : error);
        this.runId = runId;
        this.progress = progress;
        if (error instanceof RunFailure failure) {
            reason = failure.reason;
            limit = failure.limit;
        } else if (error instanceof ModelException failure) {
            reason = failure.reason();
            limit = failure.limit();
        } else {
            reason = error instanceof StoreException failure ? failure.reason() : FailureReason.INTERNAL;
            limit = null;
        }
    }

    public FailureReason reason() {
        return reason;
    }

    /** The id under which the run is traced. */
    public String runId() {
        return runId;
    }

    /** The timer that fired or the limit that was reached, if that is what ended the run. */
    public Limit.@Nullable Value limit() {
        return limit;
    }

    /** The text that had arrived of the latest reply, up to two million characters. It is not an answer. */
    public String partialText() {
        return progress().partialText();
    }

    /** The tokens that the run used, as far as they were reported. */
    public Usage usage() {
        return progress().usage();
    }

    /** The history so far, with a result for every tool call, so that it is valid as another request's history. */
    public List<Message> messages() {
        return progress().messages();
    }

    /** The HTTP status of a provider's failure. */
    public @Nullable Integer status() {
        return details().status();
    }

    /** The provider's error code or type. */
    public @Nullable String code() {
        return details().code();
    }

    /** The provider's id for the failed request. */
    public @Nullable String requestId() {
        return details().requestId();
    }

    @Override
    public String getMessage() {
        return String.valueOf(super.getMessage());
    }

    private ModelException.Details details() {
        return getCause() instanceof ModelException failure ? failure.details() : ModelException.Details.NONE;
    }

    private RunSnapshot progress() {
        return progress == null ? RunSnapshot.NONE : progress;
    }
}
