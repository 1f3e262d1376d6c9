package dev.chai.model;

import org.jspecify.annotations.Nullable;

/**
 * Whether the model must call a tool.
 *
 * @param tool with {@code REQUIRED}, the one tool to call; null lets the model pick
 */
public record ToolChoice(Mode mode, @Nullable String tool) {

    /** The model decides. */
    public static final ToolChoice AUTO = new ToolChoice(Mode.AUTO, null);

    /** The model calls no tool. */
    public static final ToolChoice NONE = new ToolChoice(Mode.NONE, null);

    /** The model calls at least one tool. */
    public static final ToolChoice REQUIRED = new ToolChoice(Mode.REQUIRED, null);

    /** The kinds of choice. */
    public enum Mode {
        AUTO,
        NONE,
        REQUIRED
    }

    /** The model calls this tool. */
    public static ToolChoice tool(String name) {
        return new ToolChoice(Mode.REQUIRED, name);
    }
}
