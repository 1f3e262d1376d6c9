package dev.chai.test;

import static dev.chai.test.Json.string;
import static dev.chai.test.Json.type;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import tools.jackson.databind.JsonNode;

/**
 * Claude's preserved thinking, for one request. A thinking block is bound to the system prompt, tools and messages
 * before it, and to the thinking block before it. So blocks may be left out at either end, but not in between.
 */
final class ThinkingBinding {

    private final Signer signer;
    private final boolean dropsMismatches;

    /** A digest of all that has been read, without thinking. */
    private String prefix = "";

    /** The seal of the latest block that stays in the context. */
    private String previous = "";

    private boolean dropping;

    ThinkingBinding(Signer signer, JsonNode body) {
        this.signer = signer;
        dropsMismatches = string(body.at("/thinking/block_binding"), "prefix_mismatch_behavior")
                .equals("drop_block");
        JsonNode system = body.path("system");
        (system.isString() ? List.of(system) : system).forEach(block -> add("system", block));
        // Tools count as a set, and a deferred one is not in the context.
        body.path("tools")
                .valueStream()
                .filter(tool -> !Json.isTrue(tool.path("defer_loading")))
                .map(ThinkingBinding::canonical)
                .sorted()
                .forEach(tool -> digest("tool", tool));
    }

    /** Adds a block other than thinking, or the string that stands for a text block. */
    void add(String role, JsonNode block) {
        digest(role, canonical(block));
    }

    /** Whether the request may go on with a block that has this seal at this place. */
    boolean accepts(String seal) {
        String[] parts = seal.split("\\.", -1);
        boolean valid = parts.length == 2
                && signer.signed(parts[0], prefix)
                && (previous.isEmpty() || signer.signed(parts[1], previous));
        dropping |= !valid;
        if (!dropping) {
            previous = seal;
        }
        return valid || dropsMismatches;
    }

    /** The seal for the reply's next thinking block. */
    String seal() {
        previous = signer.sign(prefix) + "." + signer.sign(previous);
        return previous;
    }

    private void digest(String role, String item) {
        prefix = UUID.nameUUIDFromBytes((prefix + role + item).getBytes(UTF_8)).toString();
    }

    /** The same text whatever the order of keys, the cache marks, and whether text is a string or a block. */
    private static String canonical(JsonNode block) {
        if (block.isString() || type(block).equals("text")) {
            return Json.write(block.isString() ? block : block.path("text"));
        }
        Map<String, String> fields = new TreeMap<>();
        block.forEachEntry(
                (name, value) -> fields.put(name, name.equals("content") ? content(value) : Json.sorted(value)));
        fields.remove("cache_control");
        return fields.toString();
    }

    private static String content(JsonNode content) {
        return content.isArray()
                ? content.valueStream().map(ThinkingBinding::canonical).collect(joining(","))
                : canonical(content);
    }
}
