package dev.chai.trace;

import dev.chai.agent.RunEvent;
import dev.chai.agent.RunInfo;
import dev.chai.agent.RunListener;
import dev.chai.model.FailureReason;
import dev.chai.model.Usage;
import dev.chai.trace.RunSummary.Status;
import java.time.Duration;
import java.time.InstantSource;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** A listener that traces runs. It holds those in progress itself and hands each that ends to a repository. */
public final class TraceRecorder implements RunListener {

    private static final long MAX_BYTES_PER_RUN = 2L << 20;

    private final TraceRepository repository;
    private final Entries entries;
    private final InstantSource clock;
    // Not by id: a run can be resumed before the part that paused has had its last event.
    private final Map<RunInfo, Recording> running = new ConcurrentHashMap<>();

    /**
     * Makes a recorder.
     *
     * @param includeContent whether to record prompts, answers, arguments, results and error messages
     */
    public TraceRecorder(TraceRepository repository, boolean includeContent) {
        this(repository, includeContent, InstantSource.system());
    }

    /** Makes a recorder with another clock, which must agree with the agents' scheduler. */
    public TraceRecorder(TraceRepository repository, boolean includeContent, InstantSource clock) {
        this.repository = repository;
        this.entries = new Entries(includeContent);
        this.clock = clock;
    }

    /** An application's own repository may block. */
    @Override
    public boolean neverBlocks() {
        return repository instanceof InMemoryTraceRepository || repository instanceof JdbcTraceRepository;
    }

    @Override
    public void onEvent(RunEvent event) {
        if (event instanceof RunEvent.TextDelta || event instanceof RunEvent.ReasoningDelta) {
            return;
        }
        RunInfo run = event.run();
        if (event instanceof RunEvent.RunStarted started) {
            running.put(run, new Recording(run, started.traceId()));
        } else if (event instanceof RunEvent.RunResumed resumed) {
            running.put(run, new Recording(run, resumed.traceId()));
        }
        Duration at = Duration.between(run.startedAt(), clock.instant());
        // The first event waits for input guardrails.
        Fields entry = entries.of(event, event instanceof RunEvent.RunStarted ? Duration.ZERO : at);
        Recording recording = running.get(run);
        if (recording == null) {
            repository.append(run.runId(), entry);
            return;
        }
        recording.add(event, entry);
        if (event instanceof RunEvent.Terminal) {
            try {
                repository.add(recording.trace(at));
            } finally {
                running.remove(run);
            }
        }
    }

    /** The trace of a running or recent run. */
    public @Nullable RunTrace find(String runId) {
        RunTrace live = running.values().stream()
                .filter(recording -> recording.run.runId().equals(runId))
                .findAny()
                .map(recording -> recording.trace(recording.age()))
                .orElse(null);
        if (live != null && live.summary().resumes() == 0) {
            return live;
        }
        RunTrace kept = repository.find(runId);
        if (live == null || kept == null) {
            return live == null ? kept : live;
        }
        return kept.summary().resumes() < live.summary().resumes() ? kept.join(live) : kept;
    }

    /** The running and recent runs that match, newest first. */
    public List<RunSummary> list(TraceQuery query) {
        // A run that ends between these two reads is in both.
        Map<String, RunSummary> runs = new LinkedHashMap<>();
        running.forEach((run, recording) -> runs.put(run.runId(), recording.summary(recording.age())));
        repository.list(query).forEach(run -> runs.putIfAbsent(run.runId(), run));
        return query.select(runs.values().stream());
    }

    /** Written by its run and read by the endpoint, hence the lock. */
    private final class Recording {

        private final RunInfo run;
        private final @Nullable String traceId;
        private final List<Map<String, Object>> kept = new ArrayList<>();
        private long bytes;
        private int dropped;
        private Status status = Status.RUNNING;
        private @Nullable String model;
        private @Nullable FailureReason reason;
        private Usage usage = Usage.UNKNOWN;
        private int steps;
        private int toolCalls;
        private int toolTimeouts;

        Recording(RunInfo run, @Nullable String traceId) {
            this.run = run;
            this.traceId = traceId;
        }

        Duration age() {
            return Duration.between(run.startedAt(), clock.instant());
        }

        synchronized void add(RunEvent event, Fields entry) {
            count(event);
            bytes += Fields.sizeOf(entry);
            if (event instanceof RunEvent.Terminal) {
                kept.add(entry.with("droppedEntries", dropped == 0 ? null : dropped));
            } else if (bytes <= MAX_BYTES_PER_RUN) {
                kept.add(entry);
            } else {
                dropped++;
            }
        }

        private void count(RunEvent event) {
            if (event instanceof RunEvent.ModelStarted started) {
                model = started.model();
                steps = started.step();
            } else if (event instanceof RunEvent.ModelCompleted completed) {
                usage = usage.plus(completed.usage());
            } else if (event instanceof RunEvent.ToolStarted) {
                toolCalls++;
            } else if (event instanceof RunEvent.ToolTimedOut) {
                toolTimeouts++;
            } else if (event instanceof RunEvent.Returned returned) {
                end(
                        event instanceof RunEvent.RunPaused ? Status.PAUSED : Status.COMPLETED,
                        returned.result().usage(),
                        null);
            } else if (event instanceof RunEvent.Aborted aborted) {
                Status ending = event instanceof RunEvent.RunFailed ? Status.FAILED : Status.CANCELLED;
                end(ending, aborted.error().usage(), aborted.error().reason());
            }
        }

        private void end(Status ending, Usage total, @Nullable FailureReason why) {
            status = ending;
            usage = total;
            reason = why;
        }

        synchronized RunSummary summary(Duration age) {
            return new RunSummary(
                    run.runId(),
                    run.agent(),
                    status,
                    run.startedAt(),
                    age.toMillis(),
                    model,
                    steps,
                    toolCalls,
                    toolTimeouts,
                    usage,
                    reason,
                    run.conversationId(),
                    run.parentRunId(),
                    traceId,
                    run.resumes());
        }

        synchronized RunTrace trace(Duration age) {
            return new RunTrace(summary(age), kept);
        }
    }
}
