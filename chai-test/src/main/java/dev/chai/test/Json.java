package dev.chai.test;

import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.StreamReadConstraints;
import tools.jackson.core.StreamReadFeature;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.ObjectWriter;
import tools.jackson.databind.cfg.JsonNodeFeature;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.MissingNode;

/** Shorthand for writing JSON, and for reading JSON that may have any shape. */
final class Json {

    private static final JsonMapper MAPPER = JsonMapper.builder(JsonFactory.builder()
                    .streamReadConstraints(StreamReadConstraints.builder()
                            .maxStringLength(Server.MAX_REQUEST_BYTES)
                            .build())
                    .enable(StreamReadFeature.STRICT_DUPLICATE_DETECTION)
                    .build())
            .build();
    private static final ObjectWriter SORTING = MAPPER.writer().with(JsonNodeFeature.WRITE_PROPERTIES_SORTED);

    private Json() {}

    static Map<String, @Nullable Object> obj(@Nullable Object... namesAndValues) {
        Map<String, @Nullable Object> object = new LinkedHashMap<>();
        for (int i = 0; i < namesAndValues.length; i += 2) {
            object.put(String.valueOf(namesAndValues[i]), namesAndValues[i + 1]);
        }
        return object;
    }

    static String write(Object value) {
        return MAPPER.writeValueAsString(value);
    }

    static String arguments(Object value) {
        String json = write(value);
        if (!json.startsWith("{")) {
            throw new IllegalArgumentException("A tool's arguments are a map or a record, not " + Script.brief(json));
        }
        return json;
    }

    /** The parsed bytes, or a missing node if they are not JSON. */
    static JsonNode parse(byte[] json) {
        try {
            return MAPPER.readTree(json);
        } catch (JacksonException e) {
            return MissingNode.getInstance();
        }
    }

    /** The field's value if it is a string, and otherwise the empty string. */
    static String string(JsonNode object, String field) {
        return object.path(field).stringValue("");
    }

    static String type(JsonNode object) {
        return string(object, "type");
    }

    /** Content that is a string or a list of parts with a {@code text}, as one string. */
    static String text(JsonNode content) {
        if (content.isString()) {
            return content.stringValue();
        }
        StringBuilder text = new StringBuilder();
        content.forEach(part -> text.append(string(part, "text")));
        return text.toString();
    }

    /** The JSON with each object's keys in order. */
    static String sorted(JsonNode node) {
        return SORTING.writeValueAsString(node);
    }

    static boolean isSet(JsonNode node) {
        return !node.isMissingNode() && !node.isNull();
    }

    static double number(JsonNode node, double otherwise) {
        return isSet(node) ? node.asDouble(otherwise) : otherwise;
    }

    /** Whether a value is not set, or is a number in this range. */
    static boolean isWithin(JsonNode node, double min, double max) {
        double value = number(node, Double.NaN);
        return !isSet(node) || (value >= min && value <= max);
    }

    static boolean isFilledArray(JsonNode node) {
        return node.isArray() && !node.isEmpty();
    }

    static boolean isTrue(JsonNode node) {
        return node.isBoolean() && node.booleanValue();
    }
}
