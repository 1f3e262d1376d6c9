package dev.chai.agent.internal;

import dev.chai.agent.AgentError;

/** A run, new or about to be resumed, as its caller handles it. */
public interface RunControl {

    void start();

    /** Ends the run without an answer, unless it has ended. This may come before {@link #start}, and never blocks. */
    void stop(Throwable cause);

    /** The error for a caller that does not wait to be told. */
    AgentError errorFor(Throwable cause);
}
