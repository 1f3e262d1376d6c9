package dev.chai.tool.internal.schema;

import dev.chai.model.internal.JsonNesting;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;

/** Finds the JSON that a model has put amid sentences or in a code block. */
final class EmbeddedJson {

    private static final Pattern MEANT_AS_JSON = Pattern.compile("[\\[\\s]*+\\{?\\s*+\"|\\{\\s*+}|\\[\\s*+\\{");

    private static final Pattern NEXT_FIELD = Pattern.compile(",\\s*+\"[^\"]*+\"\\s*+:");

    private EmbeddedJson() {}

    /**
     * The outermost objects and arrays, valid or not. The list is empty if a bracket closes nothing or a field
     * stands outside all brackets, since what was found may then be only a part of the value.
     */
    static List<String> jsonIn(String text) {
        List<String> found = new ArrayList<>();
        JsonNesting nesting = new JsonNesting();
        int start = 0;
        for (int i = 0; i < text.length(); i++) {
            boolean inside = nesting.depth() > 0;
            char next = text.charAt(i);
            nesting.add(next);
            if (nesting.depth() < 0
                    || (!inside
                            && next == ','
                            && NEXT_FIELD.matcher(text).region(i, text.length()).lookingAt())) {
                return List.of();
            } else if (!inside) {
                start = i;
            } else if ((nesting.depth() == 0 || i == text.length() - 1) && isMeantAsJson(text, start, i + 1)) {
                found.add(text.substring(start, i + 1));
            }
        }
        return found;
    }

    /** Prose has brackets of its own, such as a citation's [1] and a check box, so a plain array needs its own line. */
    private static boolean isMeantAsJson(String text, int start, int end) {
        boolean ownLine = endsLine(text, start - 1, -1) && endsLine(text, end, 1);
        return ownLine || MEANT_AS_JSON.matcher(text).region(start, end).lookingAt();
    }

    /** Whether the line has only white space from this place on, in the direction of the step. */
    private static boolean endsLine(String text, int from, int step) {
        for (int i = from; i >= 0 && i < text.length() && text.charAt(i) != '\n'; i += step) {
            if (!Character.isWhitespace(text.charAt(i))) {
                return false;
            }
        }
        return true;
    }
}
