package dev.chai.model;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** What happens during one model call. */
public sealed interface ModelEvent {

    /** More answer text; never empty. */
    record TextDelta(String text) implements ModelEvent {}

    /** More reasoning text; never empty. */
    record ReasoningDelta(String text) implements ModelEvent {}

    /** Content arrived that has no text to show, such as a piece of a tool call. A keep-alive is not progress. */
    record Progress() implements ModelEvent {}

    /**
     * The whole reply, and the last event.
     *
     * @param finishReason the provider's own word, if it sent one
     * @param requestId the provider's id for the request, if it sent one
     */
    record Completed(
            Message message,
            Usage usage,
            @Nullable String finishReason,
            @Nullable String requestId) implements ModelEvent {

        /** A reply of which nothing else is known. */
        public Completed(Message message) {
            this(message, Usage.UNKNOWN, null, null);
        }
    }

    /** Attempt number {@code attempt} failed, its deltas are void, and the next one starts after {@code backoff}. */
    record Retrying(int attempt, ModelException failure, Duration backoff) implements ModelEvent {}

    /** The model in use failed for good, its deltas are void, and {@code next} takes over. */
    record FallingBack(String next, ModelException failure) implements ModelEvent {}
}
