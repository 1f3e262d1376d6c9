package dev.chai.model;

import java.time.Duration;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** An immutable set of {@link Limit} amounts, in which zero stands for a limit that is not set. */
@SuppressWarnings("EnumOrdinal") // The array never leaves this class.
public final class Limits {

    private static final Limit[] ALL = Limit.values();

    // Keeps deadlines in nanoseconds far from overflow.
    private static final Duration LONGEST = Duration.ofDays(3650);

    /** Nothing set. */
    public static final Limits UNSET = new Limits(new long[ALL.length]);

    /** What holds where nothing else is set. */
    public static final Limits DEFAULTS = new Limits(
            Arrays.stream(ALL).mapToLong(limit -> limit.defaultAmount).toArray());

    private final long[] amounts;

    private Limits(long[] amounts) {
        this.amounts = amounts;
    }

    /** The limits that {@link #toMap} gave. */
    public static Limits of(Map<Limit, Long> amounts) {
        return new Limits(Arrays.stream(ALL)
                .mapToLong(limit -> amounts.getOrDefault(limit, 0L))
                .toArray());
    }

    /** The amount, or zero if the limit is not set. */
    public long get(Limit limit) {
        return amounts[limit.ordinal()];
    }

    /** The limit together with its amount. */
    public Limit.Value value(Limit limit) {
        return new Limit.Value(limit, get(limit));
    }

    /** These limits with one more set. */
    public Limits with(Limit limit, long amount) {
        Assert.isTrue(amount >= 1, () -> limit.key() + " must be at least 1, but is " + amount);
        long[] copy = amounts.clone();
        copy[limit.ordinal()] = amount;
        return new Limits(copy);
    }

    /** These limits with one more timeout set, rounded up to milliseconds. */
    public Limits with(Limit limit, Duration timeout) {
        if (timeout.isZero() || timeout.isNegative() || timeout.compareTo(LONGEST) > 0) {
            throw new IllegalArgumentException(
                    limit.key() + " must be more than zero and at most 3650 days, but is " + timeout);
        }
        return with(limit, timeout.plusNanos(999_999).toMillis());
    }

    /** These limits, with each unset one taken from {@code defaults}. */
    public Limits orElse(Limits defaults) {
        if (equals(UNSET)) {
            return defaults;
        }
        long[] merged = new long[ALL.length];
        Arrays.setAll(merged, i -> amounts[i] != 0 ? amounts[i] : defaults.amounts[i]);
        return new Limits(merged);
    }

    /** The limits that are set. */
    public Map<Limit, Long> toMap() {
        Map<Limit, Long> set = new EnumMap<>(Limit.class);
        for (Limit limit : ALL) {
            if (get(limit) != 0) {
                set.put(limit, get(limit));
            }
        }
        return set;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Limits limits && Arrays.equals(amounts, limits.amounts);
    }

    @Override
    public int hashCode() {
        return Arrays.hashCode(amounts);
    }

    @Override
    public String toString() {
        return toMap().toString();
    }
}
