package dev.chai.resilience;

import java.time.Duration;
import org.springframework.util.Assert;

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
        Assert.isTrue(maxAttempts >= 1, () -> "retry.max-attempts must be at least 1, but is " + maxAttempts);
        requireMillis("initial-backoff", initialBackoff);
        requireMillis("max-backoff", maxBackoff);
    }

    private static void requireMillis(String setting, Duration time) {
        Assert.isTrue(time.toMillis() >= 1, () -> "retry." + setting + " must be at least 1ms, but is " + time);
    }
}
