package dev.chai.autoconfigure.internal.properties;

import org.jspecify.annotations.Nullable;

/** A mistake that stops start-up. The message never holds a key. */
public final class ChaiConfigurationException extends RuntimeException {

    private static final long serialVersionUID = 1L;

    final String problem;
    final String fix;

    public ChaiConfigurationException(String problem, String fix) {
        this(problem, fix, null);
    }

    public ChaiConfigurationException(String problem, String fix, @Nullable Throwable cause) {
        super(problem + " " + fix, cause);
        this.problem = problem;
        this.fix = fix;
    }
}
