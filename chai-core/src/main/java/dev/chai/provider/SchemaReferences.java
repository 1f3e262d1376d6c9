package dev.chai.provider;

import java.util.HashSet;
import java.util.Set;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** A schema's definitions, and the references between them. */
final class SchemaReferences {

    private static final String PREFIX = "#/$defs/";
    private static final String ROOT = "ChaiRoot";

    private SchemaReferences() {}

    /** Makes each reference point into {@code $defs}, the one form that every provider resolves. */
    static void normalize(ObjectNode root) {
        if (root.remove("definitions") instanceof ObjectNode old) {
            root.withObjectProperty("$defs").setAll(old);
        }
        if (redirect(root)) {
            ObjectNode copy = root.deepCopy().without("$defs");
            root.withObjectProperty("$defs").set(ROOT, copy);
        }
    }

    /** Whether a definition refers to itself, directly or not. */
    static boolean isRecursive(ObjectNode root) {
        return root.path("$defs")
                .propertyStream()
                .anyMatch(definition ->
                        reaches(root, definition.getValue(), PREFIX + definition.getKey(), new HashSet<>()));
    }

    /** Stops requiring each property that leads back to its own definition. */
    static void makeCyclesOptional(ObjectNode root) {
        root.path("$defs").forEachEntry((name, definition) -> {
            if (definition.get("required") instanceof ArrayNode required) {
                JsonNode properties = definition.path("properties");
                required.removeIf(property ->
                        reaches(root, properties.path(property.stringValue("")), PREFIX + name, new HashSet<>()));
            }
        });
    }

    /** Redirects the references under a node, and tells whether one was to the root. */
    private static boolean redirect(JsonNode node) {
        String target = node.path("$ref").stringValue("");
        boolean toRoot = target.equals("#");
        if (!target.isEmpty()) {
            ((ObjectNode) node).put("$ref", toRoot ? PREFIX + ROOT : target.replace("#/definitions/", PREFIX));
        }
        for (JsonNode child : node) {
            toRoot |= redirect(child);
        }
        return toRoot;
    }

    private static boolean reaches(JsonNode root, JsonNode node, String goal, Set<String> visited) {
        String target = node.path("$ref").stringValue("");
        return target.equals(goal)
                || (target.startsWith("#/")
                        && visited.add(target)
                        && reaches(root, root.at(target.substring(1)), goal, visited))
                || node.valueStream().anyMatch(child -> reaches(root, child, goal, visited));
    }
}
