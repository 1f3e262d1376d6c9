package dev.chai.autoconfigure;

import org.jspecify.annotations.Nullable;

/** A mistake that stops start-up. Its message never holds a key. */
final class ChaiConfigurationException extends RuntimeException {

    private static final long serialVersionUID = 1L;

    final String problem;
    final String fix;

    ChaiConfigurationException(String problem, String fix) {
        this(problem, fix, null);
    }

    ChaiConfigurationException(String problem, String fix, @Nullable Throwable cause) {
        super(problem + " " + fix, cause);
        this.problem = problem;
        this.fix = fix;
    }
}
