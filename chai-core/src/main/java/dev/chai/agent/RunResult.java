package dev.chai.agent;

import dev.chai.conversation.PendingApproval;
import dev.chai.model.Message;
import dev.chai.model.Usage;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A run's whole answer, or the approvals that it has paused for.
 *
 * @param <T> the type of {@link #output()}
 */
public final class RunResult<T> {

    /** How a run that did not fail stands. */
    public enum Status {
        /** The model gave its final answer. */
        COMPLETED,
        /** The run is stored, and goes on when it is resumed with a decision. */
        PAUSED
    }

    record Answer<T>(String text, T output) {}

    private final String runId;
    private final @Nullable Answer<T> answer;
    private final List<PendingApproval> pending;
    private final AgentError.Progress progress;

    RunResult(String runId, @Nullable Answer<T> answer, List<PendingApproval> pending, AgentError.Progress progress) {
        this.runId = runId;
        this.answer = answer;
        this.pending = pending;
        this.progress = progress;
    }

    /** The id under which the run is traced and resumed. */
    public String runId() {
        return runId;
    }

    public Status status() {
        return answer == null ? Status.PAUSED : Status.COMPLETED;
    }

    /**
     * The text of the final reply. What the model said in earlier steps is in {@link #messages()}.
     *
     * @throws IllegalStateException if the run is paused
     */
    public String text() {
        return answer().text;
    }

    /**
     * The answer as the requested type, or its text if none was requested.
     *
     * @throws IllegalStateException if the run is paused
     */
    public T output() {
        return answer().output;
    }

    /** The calls that wait for a decision; empty unless the run is paused. */
    public List<PendingApproval> pendingApprovals() {
        return pending;
    }

    /** The tokens of all the run's model calls, those before a pause included. Unknown if any reply reported none. */
    public Usage usage() {
        return progress.usage();
    }

    /** The history that the run began with, then its input, replies and tool results. */
    public List<Message> messages() {
        return progress.messages();
    }

    private Answer<T> answer() {
        if (answer == null) {
            throw new IllegalStateException("Run " + runId + " has no answer yet: it is paused for approval of "
                    + pending.stream().map(PendingApproval::tool).toList() + ". Check status(), and resume it.");
        }
        return answer;
    }

    @Override
    public String toString() {
        return "RunResult[" + runId + ", " + status() + "]";
    }
}
