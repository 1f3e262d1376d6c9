package dev.chai.agent.internal;

import dev.chai.agent.AgentError;
import dev.chai.agent.RunEvent;
import dev.chai.agent.RunInfo;
import dev.chai.model.FailureReason;
import dev.chai.model.Limit;
import org.jspecify.annotations.Nullable;

/** Ends a run from inside. The caller sees it as an {@link AgentError}, which adds what the run had done. */
public final class RunFailure extends RuntimeException {

    private static final long serialVersionUID = 1L;

    public final FailureReason reason;
    public final Limit.@Nullable Value limit;

    RunFailure(FailureReason reason, String message) {
        this(reason, message, null, null);
    }

    RunFailure(FailureReason reason, String message, Limit.@Nullable Value limit, @Nullable Throwable cause) {
        super(message, cause, true, false);
        this.reason = reason;
        this.limit = limit;
    }

    public static RunFailure cancelledBy(String whom) {
        return new RunFailure(FailureReason.CANCELLED, "The run was cancelled by " + whom);
    }

    static RunEvent.Terminal eventOf(AgentError error, RunInfo run) {
        return error.reason() == FailureReason.CANCELLED
                ? new RunEvent.RunCancelled(run, error)
                : new RunEvent.RunFailed(run, error);
    }

    static RunFailure timedOut(Limit.Value timeout) {
        String message = "Run timed out after " + timeout.amount() + "ms (run-timeout)";
        return new RunFailure(FailureReason.RUN_TIMEOUT, message, timeout, null);
    }

    static RunFailure shuttingDown() {
        return new RunFailure(FailureReason.SHUTTING_DOWN, "The application is shutting down and takes no new runs");
    }
}
