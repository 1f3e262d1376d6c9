package dev.chai.tool;

import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.node.JsonNodeFactory;

/**
 * How a tool call ended.
 *
 * @param content what the model is told: the result, or {@code {"error":"..."}}
 * @param cause what the tool threw
 * @param stack after a timeout, where the tool's thread was at that moment; empty if it held none
 */
public record ToolOutcome(
        Status status,
        String content,
        @Nullable Throwable cause,
        Duration queueTime,
        Duration runTime,
        List<StackTraceElement> stack) {

    /** The ways in which a call ends. */
    public enum Status {
        /** The tool returned, and the model has its result. */
        SUCCEEDED,
        /** The tool returned, but its result is too large or cannot be written as JSON. */
        RESULT_REFUSED,
        /** The tool threw, or refused its arguments. */
        FAILED,
        /** The tool was not called: it is unknown, not allowed, or the queue is full. */
        REJECTED,
        /** The timeout passed while the tool ran. */
        TIMED_OUT,
        /** The timeout passed before the tool could start, and it never will. */
        EXPIRED,
        /** The tool was interrupted or cancelled, and stopped. */
        STOPPED
    }

    /** A call that ends with this message to the model, having taken no time. */
    public static ToolOutcome error(Status status, String message) {
        return new ToolOutcome(status, errorContent(message), null, Duration.ZERO, Duration.ZERO, List.of());
    }

    static String errorContent(String message) {
        return JsonNodeFactory.instance.objectNode().put("error", message).toString();
    }

    /** Whether the tool is known to have run to its end. */
    public boolean hadEffect() {
        return status == Status.SUCCEEDED || status == Status.RESULT_REFUSED;
    }

    /** Whether the model is told of an error. */
    public boolean isError() {
        return status != Status.SUCCEEDED;
    }
}
