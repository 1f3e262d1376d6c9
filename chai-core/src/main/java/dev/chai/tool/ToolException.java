package dev.chai.tool;

import org.jspecify.annotations.Nullable;

/** A tool's failure whose message is meant for the model, such as "No order has that number". */
public class ToolException extends RuntimeException {

    private static final long serialVersionUID = 1L;

    public ToolException(String message) {
        super(message);
    }

    /** The cause does not reach the model. */
    public ToolException(String message, @Nullable Throwable cause) {
        super(message, cause);
    }
}
