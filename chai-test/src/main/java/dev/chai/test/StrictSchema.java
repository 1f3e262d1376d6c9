package dev.chai.test;

import static dev.chai.test.Json.type;

import java.util.List;
import tools.jackson.databind.JsonNode;

/** The rules for objects in a schema that a provider enforces on its model's output. */
final class StrictSchema {

    private StrictSchema() {}

    static void check(JsonNode schema, boolean allRequired, Prompt prompt) {
        if (schema.has("properties") || type(schema).equals("object")) {
            JsonNode additional = schema.path("additionalProperties");
            prompt.require(
                    additional.isBoolean() && !additional.booleanValue(),
                    "In a strict schema, every object needs 'additionalProperties': false.");
            List<String> required =
                    schema.path("required").valueStream().map(Json::text).toList();
            for (String name : schema.path("properties").propertyNames()) {
                prompt.require(
                        !allRequired || required.contains(name),
                        "In a strict schema, 'required' must list every property. Missing '" + name + "'.");
            }
        }
        for (String children : List.of("properties", "$defs", "anyOf")) {
            schema.path(children).forEach(child -> check(child, allRequired, prompt));
        }
        if (schema.has("items")) {
            check(schema.path("items"), allRequired, prompt);
        }
    }
}
