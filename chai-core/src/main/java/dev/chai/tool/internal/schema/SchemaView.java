package dev.chai.tool.internal.schema;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.MissingNode;

/** What one place in a JSON Schema says about types. A place that is not understood admits anything. */
record SchemaView(JsonNode keywords, JsonNode document) {

    /** Bounds the references that are followed, since they may form a cycle. */
    private static final int MAX_VISITS = 256;

    static SchemaView of(JsonNode document) {
        return new SchemaView(document, document);
    }

    /** The alternatives here, with references followed. */
    List<SchemaView> options() {
        if (keywords.has("type")) {
            return List.of(this);
        }
        List<SchemaView> options = new ArrayList<>();
        Deque<JsonNode> open = new ArrayDeque<>(List.of(keywords));
        for (int visits = 0; !open.isEmpty(); visits++) {
            JsonNode next = open.remove();
            JsonNode union = union(next);
            String reference = next.path("$ref").stringValue("");
            if (visits == MAX_VISITS) {
                return List.of(at(MissingNode.getInstance()));
            } else if (next.has("type")) {
                options.add(at(next));
            } else if (reference.equals("#") || reference.startsWith("#/")) {
                open.add(document.at(reference.substring(1)));
            } else if (union.isArray() && !union.isEmpty()) {
                union.forEach(open::add);
            } else {
                options.add(at(next));
            }
        }
        return options;
    }

    /** The alternatives of an object schema that is a union with no properties of its own, or else this schema. */
    List<SchemaView> kinds() {
        JsonNode union = union(keywords);
        return keywords.has("properties") || union.isEmpty()
                ? List.of(this)
                : at(Json.object().set("anyOf", union)).options();
    }

    /** An {@code allOf} of one is how some generators put a description beside a reference. */
    private static JsonNode union(JsonNode place) {
        JsonNode union = place.has("anyOf") ? place.path("anyOf") : place.path("oneOf");
        JsonNode all = place.path("allOf");
        return union.isMissingNode() && !place.has("properties") && all.size() == 1 ? all : union;
    }

    /** Whether the value has the right type, and is one of the constants if it must be. Its contents are ignored. */
    boolean admits(JsonNode value) {
        if (hasConstants() && !value.isContainer()) {
            for (JsonNode constant : constants()) {
                boolean numbers = constant.isNumber() && value.isNumber();
                if (numbers ? constant.decimalValue().compareTo(value.decimalValue()) == 0 : constant.equals(value)) {
                    return true;
                }
            }
            return false;
        }
        return !keywords.has("type")
                || switch (value.getNodeType()) {
                    case STRING -> lists("string");
                    case NUMBER -> lists("number") || (lists("integer") && value.canConvertToExactIntegral());
                    case BOOLEAN -> lists("boolean");
                    case ARRAY -> lists("array");
                    case OBJECT -> lists("object");
                    default -> true;
                };
    }

    boolean lists(String type) {
        JsonNode types = keywords.path("type");
        return types.isArray() ? contains(types, type) : types.stringValue("").equals(type);
    }

    String format() {
        return keywords.path("format").stringValue("");
    }

    String description() {
        return keywords.path("description").stringValue("");
    }

    boolean hasConstants() {
        return keywords.has("const") || keywords.has("enum");
    }

    boolean hasOneConstant() {
        return keywords.has("const") || keywords.path("enum").size() == 1;
    }

    /** The constants that differ from the text at most in case. */
    List<JsonNode> constantsLike(String text) {
        List<JsonNode> alike = new ArrayList<>();
        for (JsonNode constant : constants()) {
            if (constant.isString() && constant.stringValue().equalsIgnoreCase(text)) {
                alike.add(constant);
            }
        }
        return alike;
    }

    List<String> fieldNames() {
        return List.copyOf(keywords.path("properties").propertyNames());
    }

    SchemaView field(String name) {
        JsonNode declared = keywords.path("properties").path(name);
        boolean additional = declared.isMissingNode() && !keywords.has("patternProperties");
        return at(additional ? keywords.path("additionalProperties") : declared);
    }

    boolean isOptional(String field) {
        return keywords.path("properties").has(field) && !contains(keywords.path("required"), field);
    }

    SchemaView element() {
        return at(keywords.has("prefixItems") ? MissingNode.getInstance() : keywords.path("items"));
    }

    private Iterable<JsonNode> constants() {
        return keywords.has("const") ? List.of(keywords.path("const")) : keywords.path("enum");
    }

    private SchemaView at(JsonNode place) {
        return new SchemaView(place, document);
    }

    private static boolean contains(JsonNode list, String text) {
        return list.valueStream().anyMatch(item -> text.equals(item.stringValue(null)));
    }
}
