package dev.chai.conversation;

import org.jspecify.annotations.Nullable;

/**
 * A tool call of a conversation whose outcome the model has not been told: it timed out, or its run ended or died during
 * it. Agents use it; applications have no need to. Its components are part of the stored format.
 *
 * @param fingerprint the same for calls of one tool with equal arguments
 * @param turn the latest turn that made the call
 * @param repeated whether a repeat has taken the entry over
 * @param runningUntil until when it is taken to be running, which its instance renews; zero if it is not
 * @param result what it gave late, if it had its effect
 */
public record UnsettledCall(
        String fingerprint,
        String idempotencyKey,
        long turn,
        boolean repeated,
        long runningUntil,
        @Nullable String result,
        boolean error) {

    public boolean isRunning() {
        return runningUntil != 0;
    }

    UnsettledCall inTurn(long later) {
        return new UnsettledCall(fingerprint, idempotencyKey, later, repeated, runningUntil, result, error);
    }

    UnsettledCall repeatedIn(long later) {
        return new UnsettledCall(fingerprint, idempotencyKey, later, true, runningUntil, result, error);
    }

    UnsettledCall runningUntil(long time) {
        return new UnsettledCall(fingerprint, idempotencyKey, turn, repeated, time, result, error);
    }

    UnsettledCall withResult(String late, boolean isError) {
        return new UnsettledCall(fingerprint, idempotencyKey, turn, repeated, 0, late, isError);
    }
}
