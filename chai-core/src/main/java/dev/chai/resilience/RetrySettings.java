package dev.chai.resilience;

import java.time.Duration;

/**
 * How a failed model call is repeated. The backoff doubles with each attempt and is jittered; a delay that the server
 * asks for replaces the backoff.
 *
 * @param maxAttempts the number of attempts, including the first, so 1 turns retries off
 */
public record RetrySettings(int maxAttempts, Duration initialBackoff, Duration maxBackoff) {

    /** Three attempts, backing off from 500 ms to at most 8 s. */
    public static final RetrySettings DEFAULT = new RetrySettings(3, Duration.ofMillis(500), Duration.ofSeconds(8));

    /** No retries. */
    public static final RetrySettings OFF = new RetrySettings(1, DEFAULT.initialBackoff, DEFAULT.maxBackoff);

    public RetrySettings {
        if (maxAttempts < 1) {
            throw new IllegalArgumentException("retry.max-attempts must be at least 1, but is " + maxAttempts);
        }
        if (initialBackoff.toMillis() < 1) {
            throw new IllegalArgumentException("retry.initial-backoff must be at least 1ms, but is " + initialBackoff);
        }
        if (maxBackoff.toMillis() < 1) {
            throw new IllegalArgumentException("retry.max-backoff must be at least 1ms, but is " + maxBackoff);
        }
    }
}
