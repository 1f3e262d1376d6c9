package dev.chai.trace;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Keeps the traces of ended and paused runs. Writes come on event loops and must not block. Reads may block. */
public interface TraceRepository {

    /** Adds a trace. A run that is resumed adds a trace for each part, to be {@linkplain RunTrace#join joined}. */
    void add(RunTrace trace);

    /** Adds an entry that came after the run's end, if its trace is still kept. */
    void append(String runId, Map<String, Object> entry);

    @Nullable
    RunTrace find(String runId);

    /** The matching runs, newest first. */
    List<RunSummary> list(TraceQuery query);
}
