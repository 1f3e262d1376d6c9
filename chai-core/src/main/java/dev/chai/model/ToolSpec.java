package dev.chai.model;

import java.util.regex.Pattern;

/**
 * What the model is told about a tool.
 *
 * @param inputSchema a JSON Schema whose root is an object, as JSON text
 */
public record ToolSpec(String name, String description, String inputSchema) {

    private static final Pattern PORTABLE_NAME = Pattern.compile("[a-zA-Z_][a-zA-Z0-9_-]{0,63}");

    public ToolSpec {
        if (!PORTABLE_NAME.matcher(name).matches()) {
            throw new IllegalArgumentException("Tool name \"" + name + "\" is not accepted by every provider. Use 1 to"
                    + " 64 ASCII letters, digits, '_' or '-', starting with a letter or '_'.");
        }
    }
}
