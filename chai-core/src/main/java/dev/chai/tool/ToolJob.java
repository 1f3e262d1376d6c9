package dev.chai.tool;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.chai.model.MemoryLimit;
import dev.chai.model.Part;
import dev.chai.tool.internal.results.ResultJson;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.function.BooleanSupplier;
import reactor.core.scheduler.Scheduler;

/**
 * One call as an agent hands it to a {@link ToolExecution}. Applications have no need to name it.
 *
 * @param submittedAt when the timeout began, on the scheduler's nanosecond clock
 */
public record ToolJob(
        Tool tool,
        ToolPolicy policy,
        Part.ToolCall call,
        String runId,
        String idempotencyKey,
        Map<String, String> values,
        long submittedAt,
        Duration timeout,
        Instant runDeadline,
        BooleanSupplier runEnded,
        MemoryLimit.Account memory,
        ResultJson json,
        int maxResultBytes) {

    /** What the model is told when the timeout passes while the tool runs. */
    public static String timeoutMessage(Part.ToolCall call, Duration timeout) {
        return "Tool \"" + call.name() + "\" timed out after " + timeout.toMillis() + "ms.";
    }

    String label() {
        return "Tool \"" + call.name() + "\"";
    }

    long nanosLeft(Scheduler clock) {
        return NANOSECONDS.convert(timeout) - (clock.now(NANOSECONDS) - submittedAt);
    }
}
