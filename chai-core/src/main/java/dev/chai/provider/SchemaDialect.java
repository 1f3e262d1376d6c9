package dev.chai.provider;

import dev.chai.model.FailureReason;
import dev.chai.model.ModelException;
import dev.chai.model.ToolSpec;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/**
 * The part of JSON Schema that a provider accepts. Translating only ever loosens what the provider enforces: a
 * constraint that it lacks moves into the description, where the model still reads it.
 *
 * @param keywords those accepted beside the structural ones; null accepts all
 * @param formats the accepted string formats; null accepts all
 */
public record SchemaDialect(
        @Nullable Set<String> keywords, @Nullable Set<String> formats, Set<Rule> rules) {

    /** What providers take for a tool when nothing is enforced. */
    public static final SchemaDialect LENIENT = new SchemaDialect(null, null, Set.of());

    /** The formats that both OpenAI and Anthropic enforce. */
    public static final Set<String> COMMON_FORMATS =
            Set.of("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid");

    private static final Set<String> STRUCTURAL =
            Set.of("type", "properties", "required", "additionalProperties", "items", "enum", "anyOf", "$defs", "$ref");
    private static final Set<String> ALSO_KEPT = Set.of("allOf", "title", "description");

    /** What a provider demands of a schema's shape. */
    public enum Rule {
        /** Every value has a type and every object lists all its properties, so there are no maps. */
        CLOSED,
        /** Every property is required, so an optional one becomes nullable. */
        ALL_REQUIRED,
        /** No definition refers to itself. */
        NO_RECURSION,
        /** A definition refers to itself only through optional properties. */
        OPTIONAL_CYCLES
    }

    /** A tool's name and description, with its schema under {@code schemaField}. The dialect must not be closed. */
    public ObjectNode declaration(ToolSpec tool, String schemaField) {
        ObjectNode root = parse(tool.inputSchema());
        RootSchema.flatten(root);
        ObjectNode schema = Objects.requireNonNull(translate(root));
        schema.put("type", "object").withObjectProperty("properties");
        return Json.object()
                .put("name", tool.name())
                .put("description", tool.description())
                .set(schemaField, schema);
    }

    /** The schema in this dialect, or null if the rules cannot express it. */
    public @Nullable ObjectNode translate(String schema) {
        return translate(parse(schema));
    }

    private static ObjectNode parse(String schema) {
        if (!(Json.treeOrMissing(schema) instanceof ObjectNode root)) {
            throw new ModelException(FailureReason.INVALID_REQUEST, "A schema is not a JSON object: " + schema);
        }
        return root;
    }

    private @Nullable ObjectNode translate(ObjectNode root) {
        root.remove(List.of("$schema", "$id"));
        if (keywords != null) {
            SchemaReferences.normalize(root);
        }
        if (rules.contains(Rule.NO_RECURSION) && SchemaReferences.isRecursive(root)) {
            return null;
        }
        if (rules.contains(Rule.OPTIONAL_CYCLES)) {
            SchemaReferences.makeCyclesOptional(root);
        }
        return rewrite(root) && !(rules.contains(Rule.CLOSED) && root.has("anyOf")) ? root : null;
    }

    /** Rewrites one schema and those inside it, and tells whether all could be expressed. */
    private boolean rewrite(JsonNode node) {
        boolean closed = rules.contains(Rule.CLOSED);
        if (!(node instanceof ObjectNode schema)) {
            return !closed;
        }
        if (hasType(schema, "array") && !schema.has("items")) {
            schema.putObject("items");
        }
        if (keywords != null) {
            reduce(schema, keywords);
        }
        boolean expressed =
                !closed || Stream.of("type", "anyOf", "allOf", "$ref").anyMatch(schema::has);
        for (String holder : List.of("properties", "$defs", "anyOf", "allOf", "prefixItems")) {
            for (JsonNode inner : schema.path(holder)) {
                expressed &= rewrite(inner);
            }
        }
        for (String single : List.of("items", "additionalProperties")) {
            expressed &= !schema.path(single).isObject() || rewrite(schema.path(single));
        }
        return closed ? expressed && close(schema) : expressed;
    }

    private void reduce(ObjectNode schema, Set<String> accepted) {
        if (schema.has("const")) {
            JsonNode only = schema.remove("const");
            schema.putArray("enum").add(only);
        }
        if (!schema.has("type")
                && !schema.path("enum").isEmpty()
                && schema.path("enum").valueStream().allMatch(JsonNode::isString)) {
            schema.put("type", "string");
        }
        if (schema.has("oneOf") && !schema.has("anyOf")) {
            schema.set("anyOf", schema.remove("oneOf"));
        }
        ObjectNode moved = Json.object();
        schema.forEachEntry((keyword, value) -> {
            boolean kept = keyword.equals("format")
                    ? formats == null || formats.contains(value.stringValue(""))
                    : STRUCTURAL.contains(keyword) || ALSO_KEPT.contains(keyword) || accepted.contains(keyword);
            if (!kept) {
                moved.set(keyword, value);
            }
        });
        if (!moved.isEmpty()) {
            schema.remove(moved.propertyNames());
            schema.put("description", (schema.path("description").stringValue("") + " " + moved).strip());
        }
        if (schema.has("$ref") && schema.size() > 1 && !schema.has("anyOf")) {
            // A reference may have no siblings.
            JsonNode target = schema.remove("$ref");
            schema.putArray("anyOf").addObject().set("$ref", target);
        }
    }

    private boolean close(ObjectNode schema) {
        if (schema.has("allOf") || (schema.has("anyOf") && schema.has("type"))) {
            return false; // Closing each branch would forbid the properties of the others.
        }
        if (!hasType(schema, "object")) {
            return true;
        }
        JsonNode others = schema.path("additionalProperties");
        if (others.isMissingNode() ? !schema.has("properties") : !others.isBoolean() || others.booleanValue()) {
            return false;
        }
        ObjectNode properties = schema.put("additionalProperties", false).withObjectProperty("properties");
        if (rules.contains(Rule.ALL_REQUIRED)) {
            Set<String> required = new HashSet<>();
            schema.path("required").forEach(name -> required.add(name.stringValue("")));
            ArrayNode all = schema.putArray("required");
            for (String name : List.copyOf(properties.propertyNames())) {
                all.add(name);
                JsonNode property = properties.get(name);
                if (!required.contains(name)) {
                    ArrayNode options = properties.putObject(name).putArray("anyOf");
                    options.add(property).addObject().put("type", "null");
                }
            }
        }
        return true;
    }

    private static boolean hasType(JsonNode schema, String type) {
        JsonNode declared = schema.path("type");
        return Stream.concat(Stream.of(declared), declared.valueStream())
                .anyMatch(one -> type.equals(one.stringValue("")));
    }
}
