package dev.chai.agent;

import dev.chai.model.Message;
import dev.chai.model.Usage;
import java.util.List;

/**
 * A run's whole answer.
 *
 * @param <T> the type of {@link #output()}
 */
public final class RunResult<T> {

    /** How a run that did not fail ended. */
    public enum Status {
        /** The model gave its final answer. */
        COMPLETED
    }

    private final String runId;
    private final String text;
    private final T output;
    private final Usage usage;
    private final List<Message> messages;

    RunResult(String runId, String text, T output, Usage usage, List<Message> messages) {
        this.runId = runId;
        this.text = text;
        this.output = output;
        this.usage = usage;
        this.messages = messages;
    }

    /** The id under which the run is traced. */
    public String runId() {
        return runId;
    }

    public Status status() {
        return Status.COMPLETED;
    }

    /** The text of the final reply. What the model said in earlier steps is in {@link #messages()}. */
    public String text() {
        return text;
    }

    /** The answer as the requested type, or its text if none was requested. */
    public T output() {
        return output;
    }

    /** The tokens of all the run's model calls. */
    public Usage usage() {
        return usage;
    }

    /** The history that the run began with, then its input, replies and tool results. */
    public List<Message> messages() {
        return messages;
    }

    @Override
    public String toString() {
        return "RunResult[" + runId + ", " + status() + "]";
    }
}
