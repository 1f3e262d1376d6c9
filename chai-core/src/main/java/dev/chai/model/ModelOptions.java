package dev.chai.model;

import org.jspecify.annotations.Nullable;

/** Generation settings. A null is unset and is not sent, so the provider's default holds. */
public record ModelOptions(
        @Nullable Double temperature,
        @Nullable Integer maxOutputTokens,
        @Nullable Reasoning reasoning) {

    /** Nothing set. */
    public static final ModelOptions UNSET = new ModelOptions(null, null, null);

    /** How hard the model thinks. Each protocol maps this to its nearest setting. */
    public enum Reasoning {
        NONE,
        MINIMAL,
        LOW,
        MEDIUM,
        HIGH,
        MAX
    }

    public ModelOptions {
        if (temperature != null && !(temperature >= 0 && Double.isFinite(temperature))) {
            throw new IllegalArgumentException("temperature must be zero or more, but is " + temperature);
        }
        if (maxOutputTokens != null && maxOutputTokens < 1) {
            throw new IllegalArgumentException("max-output-tokens must be at least 1, but is " + maxOutputTokens);
        }
    }

    /** These options, with each unset one taken from {@code defaults}. */
    public ModelOptions orElse(ModelOptions defaults) {
        return new ModelOptions(
                temperature != null ? temperature : defaults.temperature,
                maxOutputTokens != null ? maxOutputTokens : defaults.maxOutputTokens,
                reasoning != null ? reasoning : defaults.reasoning);
    }
}
