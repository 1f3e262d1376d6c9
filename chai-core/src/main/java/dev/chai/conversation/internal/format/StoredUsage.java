package dev.chai.conversation.internal.format;

import dev.chai.model.Usage;
import org.jspecify.annotations.Nullable;

/** The stored form of {@link Usage}. */
public record StoredUsage(
        @Nullable Long inputTokens,
        @Nullable Long outputTokens,
        @Nullable Long cacheReadTokens,
        @Nullable Long cacheWriteTokens,
        @Nullable Long reasoningTokens) {

    public static StoredUsage of(Usage u) {
        return new StoredUsage(
                u.inputTokens(), u.outputTokens(), u.cacheReadTokens(), u.cacheWriteTokens(), u.reasoningTokens());
    }

    public Usage toUsage() {
        return new Usage(inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, reasoningTokens);
    }
}
