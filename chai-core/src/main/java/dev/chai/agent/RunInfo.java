package dev.chai.agent;

import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * Which run an event belongs to.
 *
 * @param startedAt when the run first began, before any pause
 * @param resumes how often it has been resumed
 * @param parentRunId the run in one of whose tools this one was started
 */
public record RunInfo(
        String runId,
        String agent,
        Instant startedAt,
        int resumes,
        @Nullable String conversationId,
        @Nullable String parentRunId) {}
