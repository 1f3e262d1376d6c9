package dev.chai.mcp;

import dev.chai.tool.ToolException;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.Semaphore;
import org.springframework.core.NestedExceptionUtils;

/**
 * What the tools of one server share.
 *
 * @param lateWait how long a stopped call waits for its reply
 * @param latePlaces bounds the stopped calls that wait, since each may hold a socket
 */
record Origin(String name, Connection connection, Slots slots, Masks masks, Duration lateWait, Semaphore latePlaces) {

    private static final int MAX_LATE = 1000;

    Origin(String name, Connection connection, Slots slots, Masks masks, Duration lateWait) {
        this(name, connection, slots, masks, lateWait, new Semaphore(MAX_LATE));
    }

    ToolException failure(String what, Throwable error) {
        return new ToolException("The MCP server \"" + name + "\" " + what + ": " + explain(error));
    }

    /** What went wrong, fit for a message. The exception itself may quote a secret, so it goes no further. */
    String explain(Throwable error) {
        Throwable cause = NestedExceptionUtils.getMostSpecificCause(error);
        return masks.excerpt(
                cause instanceof Error
                        ? cause.toString()
                        : Objects.requireNonNullElse(
                                cause.getMessage(), cause.getClass().getSimpleName()));
    }
}
