package dev.chai.model.internal;

/** Follows the brackets of JSON text, one character at a time, to tell where even a broken value ends. */
public final class JsonNesting {

    private int depth;
    private boolean inString;
    private boolean escaped;

    public void add(char next) {
        if (escaped) {
            escaped = false;
        } else if (inString) {
            escaped = next == '\\';
            inString = next != '"';
        } else if (next == '"') {
            // Outside any value, a quote is prose.
            inString = depth > 0;
        } else if (next == '{' || next == '[') {
            depth++;
        } else if (next == '}' || next == ']') {
            depth--;
        }
    }

    public boolean inString() {
        return inString;
    }

    /** How many objects and arrays are open. The count is negative after a bracket that closes none. */
    public int depth() {
        return depth;
    }
}
