package dev.chai.tool.internal.schema;

import dev.chai.tool.ToolException;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** What is wrong with one JSON text, by field, in words for the model. It keeps the path of the walk that fills it. */
final class Problems {

    private static final int MAX_LISTED = 10;
    private static final int MAX_NAME_LENGTH = 80;

    private final List<Object> path = new ArrayList<>();
    private final List<String> listed = new ArrayList<>();
    private int unlisted;

    /** Steps into a field, given by name, or an element, given by index. */
    void enter(Object step) {
        path.add(step);
    }

    void leave() {
        path.remove(path.size() - 1);
    }

    /** Records that {@code actual} is not what was expected, and returns it. */
    JsonNode expected(String expected, JsonNode actual) {
        String got = actual.isArray() ? "an array" : actual.isObject() ? "an object" : clip(actual.toString());
        add("expected " + expected + ", but got " + got);
        return actual;
    }

    void add(String problem) {
        add(List.of(), problem);
    }

    /** Records a problem that lies some steps below the current path. */
    void add(List<?> steps, String problem) {
        if (listed.size() == MAX_LISTED) {
            unlisted++;
            return;
        }
        StringBuilder text = new StringBuilder();
        for (List<?> part : List.of(path, steps)) {
            for (Object step : part) {
                String dot = text.isEmpty() ? "" : ".";
                text.append(step instanceof Integer ? "[" + step + "]" : dot + clip(step.toString()));
            }
        }
        listed.add(text.isEmpty() ? problem : text + ": " + problem);
    }

    void throwIfAny() {
        if (!listed.isEmpty()) {
            throw exception(null);
        }
    }

    ToolException exception(@Nullable Throwable cause) {
        String more = unlisted == 0 ? "" : "; and " + unlisted + " more";
        return new ToolException("Invalid input. " + String.join("; ", listed) + more, cause);
    }

    private static String clip(String text) {
        return text.codePointCount(0, text.length()) <= MAX_NAME_LENGTH
                ? text
                : text.substring(0, text.offsetByCodePoints(0, MAX_NAME_LENGTH)) + "...";
    }
}
