package dev.chai.agent;

import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * Which run an event belongs to.
 *
 * @param parentRunId the run in one of whose tools this one was started
 */
public record RunInfo(
        String runId,
        String agent,
        Instant startedAt,
        @Nullable String parentRunId) {}
