package dev.chai.agent;

import dev.chai.conversation.DecidedApproval;
import dev.chai.conversation.PendingApproval;
import dev.chai.model.Limits;
import dev.chai.model.Message;
import dev.chai.model.ModelException;
import dev.chai.model.Part;
import dev.chai.model.Usage;
import dev.chai.tool.ToolOutcome;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Something that happened in a run. A step is one model call and the tool calls it asks for; steps count from 1. */
public sealed interface RunEvent {

    RunInfo run();

    default String runId() {
        return run().runId();
    }

    /** The event's name in traces and in JSON, such as {@code tool_timed_out}. */
    default String type() {
        return EventTypes.NAMES.get(getClass());
    }

    /** The last event of a stream. Only {@link ToolFinishedLate} can follow it, and only listeners see that. */
    sealed interface Terminal extends RunEvent {}

    /** The run has a result: an answer, or a pause. */
    sealed interface Returned extends Terminal {
        RunResult<?> result();
    }

    /** The run has no result. A stream then signals the same error, unless its subscriber has cancelled. */
    sealed interface Aborted extends Terminal {
        AgentError error();
    }

    /** The end of a tool call, as the model is told of it. */
    sealed interface ToolEnded extends RunEvent {
        int step();

        Part.ToolCall call();

        ToolOutcome outcome();
    }

    /**
     * The first event, with the limits in effect and the id of the distributed trace, if there is one.
     *
     * @param input as input guardrails have left it, for which this event waits; empty if it did not pass them
     */
    record RunStarted(
            RunInfo run,
            Message input,
            Limits limits,
            @Nullable String traceId) implements RunEvent {}

    /** A model is called. This comes again within a step after a fallback. */
    record ModelStarted(RunInfo run, int step, String model) implements RunEvent {}

    /** More text of the step's reply. Steps before the last may speak too. */
    record TextDelta(RunInfo run, int step, String text) implements RunEvent {}

    /** More of the model's reasoning. */
    record ReasoningDelta(RunInfo run, int step, String text) implements RunEvent {}

    /** Attempt number {@code attempt} failed, and the next starts after {@code backoff}. */
    record ModelRetried(RunInfo run, int step, String model, int attempt, ModelException failure, Duration backoff)
            implements RunEvent {}

    /** Another model takes over from one that failed. */
    record ModelFallback(RunInfo run, int step, String from, String to) implements RunEvent {}

    /**
     * The model's whole reply. Where an output guardrail holds text back, it has only the tool calls.
     *
     * @param timeToFirstToken from the start of the attempt that succeeded; null for a reply that was not streamed
     * @param adjustments a sentence for each change that was made to the request to suit this model
     */
    record ModelCompleted(
            RunInfo run,
            int step,
            String model,
            Message reply,
            Usage usage,
            @Nullable String finishReason,
            @Nullable String requestId,
            @Nullable Duration timeToFirstToken,
            List<String> adjustments)
            implements RunEvent {

        /** The reply to a request that was sent as asked. */
        public ModelCompleted(
                RunInfo run,
                int step,
                String model,
                Message reply,
                Usage usage,
                @Nullable String finishReason,
                @Nullable String requestId,
                @Nullable Duration timeToFirstToken) {
            this(run, step, model, reply, usage, finishReason, requestId, timeToFirstToken, List.of());
        }
    }

    /**
     * The model failed for good. A fallback or the run's failure follows.
     *
     * @param adjustments a sentence for each change that was made to the request to suit this model
     */
    record ModelFailed(RunInfo run, int step, String model, ModelException failure, List<String> adjustments)
            implements RunEvent {

        /** The failure of a request that was sent as asked. */
        public ModelFailed(RunInfo run, int step, String model, ModelException failure) {
            this(run, step, model, failure, List.of());
        }
    }

    /**
     * A call is taken up, and its timeout begins. It may still wait for a thread or be refused.
     *
     * @param known whether the agent has a tool of that name; if not, the name is whatever the model wrote
     * @param childRunId if the tool is an agent, the id that its run gets
     */
    record ToolStarted(
            RunInfo run,
            int step,
            Part.ToolCall call,
            boolean known,
            Duration timeout,
            @Nullable String childRunId) implements RunEvent {}

    /** The tool gave a result. */
    record ToolCompleted(RunInfo run, int step, Part.ToolCall call, ToolOutcome outcome) implements ToolEnded {}

    /** The tool threw or was not called. */
    record ToolFailed(RunInfo run, int step, Part.ToolCall call, ToolOutcome outcome) implements ToolEnded {}

    /** The run stopped waiting for the tool. */
    record ToolTimedOut(RunInfo run, int step, Part.ToolCall call, ToolOutcome outcome, Duration timeout)
            implements ToolEnded {}

    /** A tool went on after its timeout or the run's end, and has now returned or thrown. History is unchanged. */
    record ToolFinishedLate(RunInfo run, int step, Part.ToolCall call, ToolOutcome outcome) implements RunEvent {}

    /**
     * A guardrail has checked something.
     *
     * @param verdict null if the check threw or timed out, which rejects. A rewrite has its text only if no other
     *     guardrail follows
     * @param check how the check itself went: its times, and what it threw or where it was stuck
     */
    record GuardrailChecked(
            RunInfo run,
            String guardrail,
            Guardrail.Stage stage,
            Guardrail.@Nullable Verdict verdict,
            ToolOutcome check)
            implements RunEvent {}

    /** The run has its answer. */
    record RunCompleted(RunInfo run, RunResult<?> result) implements Returned {}

    /** A call waits for a decision. The run is already stored, so it can be resumed at once. */
    record ApprovalRequested(RunInfo run, int step, PendingApproval approval) implements RunEvent {}

    /** The run is stored until it is resumed, and holds no thread. */
    record RunPaused(RunInfo run, RunResult<?> result) implements Returned {}

    /** The first event after a pause. */
    record RunResumed(
            RunInfo run,
            List<DecidedApproval> decisions,
            @Nullable String traceId) implements RunEvent {}

    /** The run failed. */
    record RunFailed(RunInfo run, AgentError error) implements Aborted {}

    /** The run was cancelled. */
    record RunCancelled(RunInfo run, AgentError error) implements Aborted {}
}
