package dev.chai.trace;

import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Which runs to list. A filter that is null matches every run.
 *
 * @param limit the most runs to give, newest first
 */
public record TraceQuery(
        @Nullable String agent,
        RunSummary.@Nullable Status status,
        @Nullable String conversationId,
        int limit) {

    /** The most runs that one query may ask for. */
    public static final int MAX_LIMIT = 10_000;

    /** The latest hundred runs. */
    public static final TraceQuery LATEST = new TraceQuery(null, null, null, 100);

    public TraceQuery {
        if (limit < 1 || limit > MAX_LIMIT) {
            throw new IllegalArgumentException("limit must be from 1 to " + MAX_LIMIT + ", but is " + limit);
        }
    }

    /** This query for one agent's runs. */
    public TraceQuery agent(@Nullable String name) {
        return new TraceQuery(name, status, conversationId, limit);
    }

    /** This query for runs with one status. */
    public TraceQuery status(RunSummary.@Nullable Status wanted) {
        return new TraceQuery(agent, wanted, conversationId, limit);
    }

    /** This query for one conversation's runs. */
    public TraceQuery conversation(@Nullable String id) {
        return new TraceQuery(agent, status, id, limit);
    }

    /** This query with another limit. */
    public TraceQuery limit(int maxRuns) {
        return new TraceQuery(agent, status, conversationId, maxRuns);
    }

    /** The runs that this query asks for, newest first. */
    List<RunSummary> select(Stream<RunSummary> runs) {
        return runs.filter(this::matches)
                .sorted(Comparator.comparing(RunSummary::startedAt).reversed())
                .limit(limit)
                .toList();
    }

    public boolean matches(RunSummary run) {
        return (agent == null || agent.equals(run.agent()))
                && (status == null || status == run.status())
                && (conversationId == null || conversationId.equals(run.conversationId()));
    }
}
