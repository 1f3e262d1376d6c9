package dev.chai.provider;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/**
 * Makes a tool's schema a plain object at its root, where Anthropic and OpenAI refuse alternatives and conditions. The
 * result admits all that the original does, and the original's conditions move into its description.
 */
final class RootSchema {

    private static final List<String> REFUSED =
            List.of("$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const", "if", "then", "else");

    /** References may form a cycle. */
    private static final int MAX_VISITS = 256;

    private final ObjectNode document;
    private final ObjectNode properties = Json.object();
    private int visits;

    private RootSchema(ObjectNode document) {
        this.document = document;
    }

    static void flatten(ObjectNode root) {
        if (REFUSED.stream().noneMatch(root::has)) {
            return;
        }
        defineReferencedBranches(root);
        RootSchema merged = new RootSchema(root.deepCopy());
        Set<String> required = merged.add(merged.document);
        ObjectNode conditions = root.deepCopy().retain(REFUSED).without("$ref");
        root.remove(REFUSED);
        root.remove("required");
        root.set("properties", merged.properties);
        if (!required.isEmpty()) {
            required.forEach(root.putArray("required")::add);
        }
        if (!conditions.isEmpty()) {
            String description = root.path("description").stringValue("");
            root.put("description", (description + " The arguments must also match " + conditions).strip());
        }
    }

    /** Zod writes a repeated type as a reference into the branch that had it first, and the branches are about to go. */
    private static void defineReferencedBranches(ObjectNode root) {
        Map<String, JsonNode> moved = new LinkedHashMap<>();
        for (JsonNode holder : root.findParents("$ref")) {
            String reference = holder.path("$ref").stringValue("");
            if (REFUSED.stream().anyMatch(keyword -> reference.startsWith("#/" + keyword + "/"))) {
                String name = reference.replaceAll("\\W", "_");
                moved.put(name, root.at(reference.substring(1)));
                holder.asObject().put("$ref", "#/$defs/" + name);
            }
        }
        moved.values().removeIf(JsonNode::isMissingNode);
        moved.forEach((name, schema) -> root.withObjectProperty("$defs").set(name, schema.deepCopy()));
    }

    /** Adds the properties of a schema and of its branches, and gives those that it always requires. */
    private Set<String> add(JsonNode schema) {
        Set<String> required = new LinkedHashSet<>();
        if (++visits > MAX_VISITS) {
            return required;
        }
        schema.path("properties").forEachEntry(this::addProperty);
        schema.path("required").forEach(name -> required.add(name.stringValue("")));
        String reference = schema.path("$ref").stringValue("");
        if (reference.startsWith("#/")) {
            required.addAll(add(document.at(reference.substring(1))));
        }
        schema.path("allOf").forEach(part -> required.addAll(add(part)));
        for (String union : List.of("anyOf", "oneOf")) {
            List<Set<String>> branches = new ArrayList<>();
            schema.path(union).forEach(branch -> branches.add(add(branch)));
            branches.stream()
                    .flatMap(Set::stream)
                    .filter(name -> branches.stream().allMatch(branch -> branch.contains(name)))
                    .forEach(required::add);
        }
        for (String outcome : List.of("then", "else")) {
            if (schema.has(outcome)) {
                add(schema.get(outcome));
            }
        }
        return required;
    }

    private void addProperty(String name, JsonNode schema) {
        JsonNode known = properties.get(name);
        if (known == null) {
            properties.set(name, schema);
        } else if (!known.equals(schema)) {
            Set<JsonNode> options = new LinkedHashSet<>();
            (known.size() == 1 && known.has("anyOf") ? known.get("anyOf") : List.of(known)).forEach(options::add);
            options.add(schema);
            properties.putObject(name).putArray("anyOf").addAll(options);
        }
    }
}
