package dev.chai.mcp;

import dev.chai.tool.ToolException;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import org.springframework.core.NestedExceptionUtils;

/**
 * What the tools of one server share.
 *
 * @param lateWait how long a stopped call waits for its reply
 * @param latePermits bounds the stopped calls that wait, since each may hold a socket
 */
record ServerContext(
        String name,
        Connection connection,
        ConcurrencyLimit concurrency,
        SecretRedactor redactor,
        Duration lateWait,
        Semaphore latePermits) {

    ToolException failure(String what, Throwable error) {
        return new ToolException("The MCP server \"" + name + "\" " + what + ": " + explain(error));
    }

    /** What went wrong, fit for a message. The exception may quote a secret, so it is never passed on. */
    String explain(Throwable error) {
        Throwable cause = NestedExceptionUtils.getMostSpecificCause(error);
        String message = cause instanceof Error ? cause.toString() : cause.getMessage();
        return redactor.excerpt(message != null ? message : cause.getClass().getSimpleName());
    }
}
