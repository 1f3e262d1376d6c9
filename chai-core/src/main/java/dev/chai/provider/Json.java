package dev.chai.provider;

import tools.jackson.core.JacksonException;
import tools.jackson.core.StreamReadConstraints;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.MissingNode;
import tools.jackson.databind.node.ObjectNode;

/** JSON trees, for settings, schemas and errors. Messages and deltas go through the streaming reader and writer. */
public final class Json {

    /** A tree is many times larger than its text, so it has a limit of its own. */
    private static final int MAX_TREE_TOKENS = 500_000;

    private static final JsonMapper MAPPER = new JsonMapper(JsonFactory.builder()
            .streamReadConstraints(StreamReadConstraints.builder()
                    .maxTokenCount(MAX_TREE_TOKENS)
                    .build())
            .build());

    private Json() {}

    /** A new, empty object. */
    public static ObjectNode object() {
        return MAPPER.createObjectNode();
    }

    /** A new, empty array. */
    public static ArrayNode array() {
        return MAPPER.createArrayNode();
    }

    /** Parses {@code text}, or throws a {@link JacksonException}. */
    public static JsonNode tree(String text) {
        return MAPPER.readTree(text);
    }

    /** Parses {@code text}, or gives a missing node. */
    public static JsonNode treeOrMissing(String text) {
        try {
            return tree(text);
        } catch (JacksonException e) {
            return MissingNode.getInstance();
        }
    }

    /** Applies a JSON merge patch: objects merge, a null removes, and anything else replaces. */
    static void merge(ObjectNode target, JsonNode patch) {
        patch.forEachEntry((name, value) -> {
            if (value.isNull()) {
                target.remove(name);
            } else if (value.isObject() && target.get(name) instanceof ObjectNode inner) {
                merge(inner, value);
            } else {
                target.set(name, value);
            }
        });
    }
}
