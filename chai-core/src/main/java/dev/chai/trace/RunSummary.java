package dev.chai.trace;

import dev.chai.model.FailureReason;
import dev.chai.model.Usage;
import java.time.Instant;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * One line about a run.
 *
 * @param durationMs so far, if the run is still going
 * @param model the model that was called last
 * @param traceId the id of the distributed trace that the run is part of
 * @param reason why the run failed or was cancelled
 */
public record RunSummary(
        String runId,
        String agent,
        Status status,
        Instant startedAt,
        long durationMs,
        @Nullable String model,
        int steps,
        int toolCalls,
        int toolTimeouts,
        Usage usage,
        @Nullable FailureReason reason,
        @Nullable String parentRunId,
        @Nullable String traceId) {

    /** Where a run stands. */
    public enum Status {
        RUNNING,
        COMPLETED,
        FAILED,
        CANCELLED;

        /** The name in JSON. */
        public String key() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    /** The summary as JSON values, leaving out what is unknown. */
    public Map<String, Object> toMap() {
        return new Fields()
                .with("runId", runId)
                .with("agent", agent)
                .with("status", status.key())
                .with("startedAt", startedAt.toString())
                .with("durationMs", durationMs)
                .with("model", model)
                .with("steps", steps)
                .with("toolCalls", toolCalls)
                .with("toolTimeouts", toolTimeouts)
                .with("usage", Fields.of(usage))
                .with("reason", reason == null ? null : reason.name())
                .with("parentRunId", parentRunId)
                .with("traceId", traceId);
    }
}
