package dev.chai.springai;

import dev.chai.tool.ToolException;
import dev.chai.tool.internal.schema.Binder;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.cfg.JsonNodeFeature;
import tools.jackson.databind.json.JsonMapper;

/** Refuses what Spring AI would silently bind wrongly: a missing value as null, and 1.5 as 1. */
record ArgumentCheck(JsonNode schema) {

    private static final JsonMapper JSON = JsonMapper.builder()
            .enable(JsonNodeFeature.USE_BIG_DECIMAL_FOR_FLOATS)
            .build();

    static ArgumentCheck of(String schema) {
        return new ArgumentCheck(JSON.readTree(schema));
    }

    static ToolException invalid(String problem) {
        return new ToolException("Invalid arguments: " + problem + ". Correct them and call again.");
    }

    /** The text to give to the callback. */
    String checked(String arguments) {
        String text = Binder.orEmpty(arguments);
        JsonNode value;
        try {
            value = JSON.readTree(text);
        } catch (JacksonException e) {
            throw invalid("they are not JSON");
        }
        if (!value.isObject()) {
            throw invalid("they must be a JSON object");
        }
        check("", schema, value);
        return text;
    }

    private void check(String path, JsonNode declared, JsonNode value) {
        String reference = declared.path("$ref").asString("");
        JsonNode rule = reference.matches("#(/.*)?") ? schema.at(reference.substring(1)) : declared;
        boolean fraction = value.isNumber() && !value.canConvertToExactIntegral();
        if (fraction && allows(rule, "integer") && !allows(rule, "number")) {
            throw invalid(path + " must be a whole number");
        }
        String prefix = path.isEmpty() ? "" : path + ".";
        if (value.isObject()) {
            JsonNode properties = rule.path("properties");
            for (JsonNode required : rule.path("required")) {
                String name = required.asString();
                if (!value.has(name) || (value.get(name).isNull() && !allows(properties.path(name), "null"))) {
                    throw invalid(prefix + name + " is required");
                }
            }
            JsonNode others = rule.path("additionalProperties");
            value.forEachEntry((name, member) ->
                    check(prefix + name, properties.has(name) ? properties.path(name) : others, member));
        } else if (value.isArray()) {
            for (int i = 0; i < value.size(); i++) {
                check(path + "[" + i + "]", rule.path("items"), value.get(i));
            }
        }
    }

    private static boolean allows(JsonNode rule, String type) {
        JsonNode types = rule.path("type");
        return types.asString("").equals(type)
                || types.valueStream().anyMatch(one -> one.asString("").equals(type))
                || rule.path("anyOf").valueStream().anyMatch(option -> allows(option, type));
    }
}
