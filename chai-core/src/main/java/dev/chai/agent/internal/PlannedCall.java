package dev.chai.agent.internal;

import dev.chai.conversation.DecidedApproval;
import dev.chai.model.Part;
import dev.chai.tool.ToolOutcome;
import dev.chai.tool.ToolOutcome.Status;
import java.time.Duration;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A tool call, with what the step's plan and the guardrails say of it.
 *
 * @param index the call's place in its step
 * @param tool null if the plan has no tool of that name
 * @param childRunId if the tool is an agent, the id that its run gets
 * @param refusal null unless the call must not run
 */
record PlannedCall(
        int step,
        int index,
        Part.ToolCall call,
        Toolbox.@Nullable Entry tool,
        String idempotencyKey,
        Duration timeout,
        @Nullable String childRunId,
        boolean needsApproval,
        @Nullable ToolOutcome refusal) {

    /** A call's admission can change while its step runs, since an equal call may time out or end. */
    Admission admission(TimedOutCalls timedOut) {
        if (refusal != null) {
            return new Admission.Refuse(refusal);
        }
        TimedOutCalls.Earlier earlier = timedOut.find(call);
        if (earlier != null && !knownTool().policy().idempotent()) {
            return new Admission.Join(earlier);
        }
        return needsApproval ? new Admission.AwaitApproval() : new Admission.Start(earlier);
    }

    /** The tool of a call that is not refused. */
    Toolbox.Entry knownTool() {
        return Objects.requireNonNull(tool);
    }

    PlannedCall withArguments(String arguments) {
        Part.ToolCall rewritten = new Part.ToolCall(call.id(), call.name(), arguments);
        return new PlannedCall(
                step, index, rewritten, tool, idempotencyKey, timeout, childRunId, needsApproval, refusal);
    }

    PlannedCall refused(ToolOutcome outcome) {
        return new PlannedCall(step, index, call, tool, idempotencyKey, timeout, childRunId, false, outcome);
    }

    PlannedCall rejected(String message) {
        return refused(ToolOutcome.error(Status.REJECTED, message));
    }

    PlannedCall decided(DecidedApproval decision) {
        if (decision.approved()) {
            return new PlannedCall(step, index, call, tool, idempotencyKey, timeout, childRunId, false, refusal);
        }
        String reason = decision.reason() == null ? "." : ": " + decision.reason();
        return refused(ToolOutcome.error(Status.DENIED, "A person denied this call, and it did not run" + reason));
    }
}
