package dev.chai.tool.internal.schema;

import dev.chai.tool.ToolException;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.TokenStreamContext;
import tools.jackson.core.exc.StreamConstraintsException;
import tools.jackson.databind.DeserializationFeature;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.ObjectReader;
import tools.jackson.databind.exc.MismatchedInputException;

/** Reads JSON strictly, and words each failure for the model, since Jackson's messages name Java classes. */
public final class Binder {

    private static final ObjectReader TREES =
            Json.TREES.readerFor(JsonNode.class).without(DeserializationFeature.FAIL_ON_TRAILING_TOKENS);

    private Binder() {}

    /** Models spell "no arguments" in three ways. */
    public static String orEmpty(String arguments) {
        return arguments.isBlank() || arguments.equals("null") ? "{}" : arguments;
    }

    /** Parses one JSON value of that shape, or throws a {@code ToolException}. */
    public static JsonNode parse(String json, Shape shape) {
        Problems problems = new Problems();
        JsonNode tree;
        try (JsonParser parser = TREES.createParser(json)) {
            try {
                tree = parser.nextToken() == null ? null : TREES.readValue(parser);
                if (tree == null || parser.nextToken() != null) {
                    problems.add("expected one JSON object and nothing else");
                    throw problems.exception(null);
                }
            } catch (JacksonException | NumberFormatException e) {
                problems.add(path(parser.streamReadContext()), explain(e, parser));
                throw problems.exception(e);
            }
        }
        JsonNode checked = shape.check(tree, problems);
        problems.throwIfAny();
        return checked;
    }

    /** Binds a checked value, which lies at {@code path}. A constructor or setter may still reject it. */
    public static @Nullable Object bind(ObjectReader reader, JsonNode value, List<String> path) {
        try {
            return reader.readValue(value);
        } catch (JacksonException | ToolException e) {
            List<Object> steps = new ArrayList<>(path);
            if (e instanceof JacksonException jackson) {
                for (JacksonException.Reference step : jackson.getPath()) {
                    steps.add(step.getPropertyName() != null ? step.getPropertyName() : step.getIndex());
                }
            }
            Throwable cause = e;
            while (cause != null && !(cause instanceof ToolException)) {
                cause = cause.getCause();
            }
            String problem = cause == null ? "not an accepted value, see its description" : cause.getMessage();
            Problems problems = new Problems();
            problems.add(steps, String.valueOf(problem));
            throw problems.exception(e);
        }
    }

    private static String explain(RuntimeException failure, JsonParser parser) {
        if (failure instanceof MismatchedInputException) {
            return "given twice, expected once";
        } else if (failure instanceof NumberFormatException || failure.getCause() instanceof NumberFormatException) {
            return "the number is out of range";
        } else if (failure instanceof StreamConstraintsException) {
            return "too long or too deeply nested";
        }
        return "not valid JSON near character " + parser.currentLocation().getCharOffset();
    }

    private static List<Object> path(TokenStreamContext innermost) {
        List<Object> steps = new ArrayList<>();
        for (TokenStreamContext level = innermost; level != null; level = level.getParent()) {
            if (level.inArray() && level.hasCurrentIndex()) {
                steps.add(0, level.getCurrentIndex());
            } else if (level.hasCurrentName()) {
                steps.add(0, level.currentName());
            }
        }
        return steps.subList(0, Math.min(steps.size(), 16));
    }
}
