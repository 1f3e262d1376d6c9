package dev.chai.model;

import dev.chai.model.internal.ExtraBody;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/**
 * Generation settings. A null is unset and is not sent, so the provider's default holds. An option that a model refuses
 * becomes its nearest accepted value, or is left out.
 *
 * @param topP above 0 and at most 1
 * @param stop texts at which the model ends its reply, without them
 * @param seed makes sampling more repeatable
 * @param extraBody a JSON object that is merged into each request, after the provider's own
 */
public record ModelOptions(
        @Nullable Double temperature,
        @Nullable Integer maxOutputTokens,
        @Nullable Reasoning reasoning,
        @Nullable Double topP,
        @Nullable List<String> stop,
        @Nullable Integer seed,
        @Nullable String extraBody) {

    /** Nothing set. */
    public static final ModelOptions UNSET = new ModelOptions(null, null, null);

    /** How hard the model thinks, from least to most. */
    public enum Reasoning {
        NONE,
        MINIMAL,
        LOW,
        MEDIUM,
        HIGH,
        XHIGH,
        MAX
    }

    public ModelOptions {
        if (temperature != null && !(temperature >= 0 && Double.isFinite(temperature))) {
            throw new IllegalArgumentException("temperature must be zero or more, but is " + temperature);
        }
        if (maxOutputTokens != null && maxOutputTokens < 1) {
            throw new IllegalArgumentException("max-output-tokens must be at least 1, but is " + maxOutputTokens);
        }
        if (topP != null && !(topP > 0 && topP <= 1)) {
            throw new IllegalArgumentException("top-p must be above 0 and at most 1, but is " + topP);
        }
        stop = stop == null ? null : List.copyOf(stop);
        Assert.isTrue(stop == null || !stop.contains(""), "stop must not hold an empty text");
        if (extraBody != null) {
            ExtraBody.parse(extraBody, "messages", "input", "contents");
        }
    }

    /** The three most used options. The {@code with} methods set the others. */
    public ModelOptions(
            @Nullable Double temperature, @Nullable Integer maxOutputTokens, @Nullable Reasoning reasoning) {
        this(temperature, maxOutputTokens, reasoning, null, null, null, null);
    }

    /** These options with this sampling temperature. */
    public ModelOptions withTemperature(@Nullable Double value) {
        return new ModelOptions(value, maxOutputTokens, reasoning, topP, stop, seed, extraBody);
    }

    /** These options with this limit on the tokens of a reply, reasoning included. */
    public ModelOptions withMaxOutputTokens(@Nullable Integer value) {
        return new ModelOptions(temperature, value, reasoning, topP, stop, seed, extraBody);
    }

    /** These options with this effort. */
    public ModelOptions withReasoning(@Nullable Reasoning value) {
        return new ModelOptions(temperature, maxOutputTokens, value, topP, stop, seed, extraBody);
    }

    /** These options with this share of likely tokens to sample from. */
    public ModelOptions withTopP(@Nullable Double value) {
        return new ModelOptions(temperature, maxOutputTokens, reasoning, value, stop, seed, extraBody);
    }

    /** These options with these stop sequences. */
    public ModelOptions withStop(@Nullable List<String> value) {
        return new ModelOptions(temperature, maxOutputTokens, reasoning, topP, value, seed, extraBody);
    }

    /** These options with this seed. */
    public ModelOptions withSeed(@Nullable Integer value) {
        return new ModelOptions(temperature, maxOutputTokens, reasoning, topP, stop, value, extraBody);
    }

    /** These options with these fields added to each request. */
    public ModelOptions withExtraBody(@Nullable String value) {
        return new ModelOptions(temperature, maxOutputTokens, reasoning, topP, stop, seed, value);
    }

    /** Leaves out the extra body, which may hold a secret. */
    @Override
    public String toString() {
        return "ModelOptions[temperature=" + temperature + ", maxOutputTokens=" + maxOutputTokens + ", reasoning="
                + reasoning + ", topP=" + topP + ", stop=" + stop + ", seed=" + seed + "]";
    }

    /** These options, with each unset one taken from {@code defaults}. */
    public ModelOptions orElse(ModelOptions defaults) {
        if (equals(UNSET)) {
            return defaults;
        }
        return new ModelOptions(
                temperature != null ? temperature : defaults.temperature,
                maxOutputTokens != null ? maxOutputTokens : defaults.maxOutputTokens,
                reasoning != null ? reasoning : defaults.reasoning,
                topP != null ? topP : defaults.topP,
                stop != null ? stop : defaults.stop,
                seed != null ? seed : defaults.seed,
                extraBody != null ? extraBody : defaults.extraBody);
    }
}
