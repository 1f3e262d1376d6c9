package dev.chai.resilience;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * When an agent stops calling a model that keeps failing.
 *
 * @param enabled null gives a breaker to each model that has a fallback after it
 * @param failures how many calls in a row must fail, each after its retries, to open the breaker
 * @param openDuration how long the model is then skipped before one call tries it again
 */
public record BreakerSettings(@Nullable Boolean enabled, int failures, Duration openDuration) {

    /** A model that has a fallback gets a breaker, which opens for 30 s after 5 failures. */
    public static final BreakerSettings DEFAULT = new BreakerSettings(null, 5, Duration.ofSeconds(30));

    public BreakerSettings {
        if (failures < 1 || failures > 10_000) {
            throw new IllegalArgumentException("breaker.failures must be from 1 to 10000, but is " + failures);
        }
        if (openDuration.toMillis() < 1) {
            throw new IllegalArgumentException("breaker.open-duration must be at least 1ms, but is " + openDuration);
        }
    }
}
