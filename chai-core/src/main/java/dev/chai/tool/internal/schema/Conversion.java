package dev.chai.tool.internal.schema;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.util.function.SingletonSupplier;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.BooleanNode;
import tools.jackson.databind.node.MissingNode;
import tools.jackson.databind.node.ObjectNode;
import tools.jackson.databind.node.StringNode;

/**
 * Converts what a model sent to the types of a JSON Schema, where nothing is lost or guessed. Conversion refuses
 * nothing. A value that it cannot convert is left for the strict binding, or for the tool's own server.
 */
public final class Conversion {

    /** Arguments are converted on a thread that other runs share, so longer ones are left as they are. */
    private static final int MAX_ARGUMENTS_LENGTH = 1 << 20;

    private static final int MAX_DEPTH = 64;
    private static final Pattern NUMBER = Pattern.compile("-?(0|[1-9]\\d*+)(\\.\\d++)?([eE][+-]?\\d{1,3})?");
    private static final Set<String> NEVER_EMPTY = Set.of("date", "date-time", "time", "duration", "uuid");

    private final Supplier<SchemaView> root;

    /** The schema is read on first use. */
    public Conversion(String schema) {
        root = SingletonSupplier.of(() -> SchemaView.of(parse(schema)));
    }

    /** The arguments as the schema has them, or the same text if there is nothing to convert. */
    public String arguments(String sent) {
        if (sent.length() > MAX_ARGUMENTS_LENGTH) {
            return sent;
        }
        JsonNode tree = parse(sent);
        if (!tree.isMissingNode()) {
            return convert(tree, sent);
        }
        List<String> found = EmbeddedJson.jsonIn(sent);
        JsonNode only = found.size() == 1 ? parse(found.get(0)) : tree;
        return only.isMissingNode() ? sent : convert(only, found.get(0));
    }

    /** The text of {@code tree}, converted. */
    String convert(JsonNode tree, String text) {
        SchemaView schema = root.get();
        JsonNode list = tree.isArray() ? inOnlyField(tree, schema) : tree;
        JsonNode converted = value(list, schema, 0);
        return changed(tree, converted) ? converted.toString() : text;
    }

    /** The value, or a missing node unless the text is exactly one with no field twice. */
    static JsonNode parse(String text) {
        try {
            return Json.TREES.readTree(text);
        } catch (JacksonException | NumberFormatException e) {
            return MissingNode.getInstance();
        }
    }

    /** Wraps a bare array in an object, if the schema's only field is a list. */
    private static JsonNode inOnlyField(JsonNode array, SchemaView schema) {
        List<String> fields = schema.fieldNames();
        return fields.size() == 1
                        && schema.field(fields.get(0)).options().stream().anyMatch(o -> o.lists("array"))
                ? Json.object().set(fields.get(0), array)
                : array;
    }

    private static JsonNode value(JsonNode sent, SchemaView schema, int depth) {
        List<SchemaView> options = depth < MAX_DEPTH ? schema.options() : List.of();
        List<SchemaView> fitting = new ArrayList<>(1);
        for (SchemaView option : options) {
            if (option.admits(sent)) {
                fitting.add(option);
            }
        }
        if (fitting.isEmpty()) {
            List<JsonNode> readings = readings(sent, options);
            return readings.size() == 1 ? value(readings.get(0), schema, depth + 1) : sent;
        } else if (sent instanceof ObjectNode object) {
            List<SchemaView> kinds = new ArrayList<>(1);
            fitting.forEach(option -> kinds.addAll(option.kinds()));
            if (kinds.size() > 1) {
                dropOtherKinds(object, kinds);
            }
            return kinds.size() == 1 ? object(object, kinds.get(0), depth) : sent;
        }
        return sent instanceof ArrayNode array && fitting.size() == 1 ? array(array, fitting.get(0), depth) : sent;
    }

    /** The values that a scalar of the wrong type or case may stand for, and that the schema admits. */
    private static List<JsonNode> readings(JsonNode sent, List<SchemaView> options) {
        List<JsonNode> readings = new ArrayList<>();
        if (sent.isIntegralNumber()) {
            readings.add(StringNode.valueOf(sent.asString()));
        } else if (sent.isString()) {
            String text = sent.stringValue();
            if (text.equalsIgnoreCase("true") || text.equalsIgnoreCase("false")) {
                readings.add(BooleanNode.valueOf(Boolean.parseBoolean(text)));
            }
            JsonNode inside = parse(text);
            if (inside.isContainer()
                    || (inside.isNumber() && NUMBER.matcher(text).matches())) {
                readings.add(inside);
            }
            options.forEach(option -> readings.addAll(option.constantsLike(text)));
        }
        return readings.stream()
                .distinct()
                .filter(reading -> options.stream().anyMatch(option -> option.admits(reading)))
                .toList();
    }

    /** Drops each kind of object whose constants for a field, such as a discriminator, exclude the value sent. */
    private static void dropOtherKinds(ObjectNode sent, List<SchemaView> kinds) {
        sent.forEachEntry((name, value) -> {
            if (!value.isString()) {
                return;
            }
            // Two kinds may have names that differ only in case.
            boolean exact = kinds.stream().allMatch(kind -> kind.field(name).hasOneConstant())
                    && kinds.stream().anyMatch(kind -> kind.field(name).admits(value));
            kinds.removeIf(kind -> {
                SchemaView field = kind.field(name);
                return field.hasConstants()
                        && !field.admits(value)
                        && !(kind.isOptional(name) && meansAbsent(value, field))
                        && (exact || readings(value, List.of(field)).isEmpty());
            });
        });
    }

    private static JsonNode object(ObjectNode sent, SchemaView schema, int depth) {
        ObjectNode copy = null;
        for (Map.Entry<String, JsonNode> entry : sent.properties()) {
            String name = entry.getKey();
            SchemaView field = schema.field(name);
            JsonNode converted = meansAbsent(entry.getValue(), field) && schema.isOptional(name)
                    ? null
                    : value(entry.getValue(), field, depth + 1);
            if (changed(entry.getValue(), converted)) {
                copy = copy == null ? Json.object().setAll(sent) : copy;
                if (converted == null) {
                    copy.remove(name);
                } else {
                    copy.set(name, converted);
                }
            }
        }
        return copy == null ? sent : copy;
    }

    private static boolean meansAbsent(JsonNode sent, SchemaView field) {
        return sent.isString()
                && sent.stringValue().isEmpty()
                && field.options().stream().noneMatch(option -> option.admits(sent) && !standsForAnotherType(option));
    }

    private static boolean standsForAnotherType(SchemaView string) {
        return NEVER_EMPTY.contains(string.format()) || Scalar.isDescribedBy(string.description());
    }

    private static JsonNode array(ArrayNode sent, SchemaView schema, int depth) {
        SchemaView element = schema.element();
        ArrayNode copy = null;
        for (int i = 0; i < sent.size(); i++) {
            JsonNode converted = value(sent.get(i), element, depth + 1);
            if (changed(sent.get(i), converted)) {
                copy = copy == null ? sent.arrayNode().addAll(sent) : copy;
                copy.set(i, converted);
            }
        }
        return copy == null ? sent : copy;
    }

    @SuppressWarnings("ReferenceEquality") // An unconverted node is the same instance.
    private static boolean changed(JsonNode before, @Nullable JsonNode after) {
        return before != after;
    }
}
