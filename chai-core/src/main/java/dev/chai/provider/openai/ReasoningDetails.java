package dev.chai.provider.openai;

import dev.chai.provider.Block;
import dev.chai.provider.Json;
import dev.chai.provider.ReplyDraft;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;
import tools.jackson.databind.util.RawValue;

/** OpenRouter's signed reasoning, which arrives in pieces and must go back whole. */
final class ReasoningDetails {

    private static final Set<String> GROWING = Set.of("text", "summary", "signature");

    /** What an entry costs as a tree, beside its text. */
    private static final String ENTRY_COST = " ".repeat(512);

    private record Entry(ObjectNode fields, Map<String, StringBuilder> texts) {}

    private final List<Entry> entries = new ArrayList<>();
    private String lastKey = "";

    void add(String json, ReplyDraft reply) {
        if (!json.startsWith("{") || !(Json.tree(json) instanceof ObjectNode piece)) {
            return;
        }
        String key = piece.path("type") + " " + piece.path("index");
        // An encrypted entry comes whole.
        if (!key.equals(lastKey) || piece.has("data")) {
            lastKey = key;
            reply.hold(ENTRY_COST);
            entries.add(new Entry(Json.object(), new HashMap<>()));
        }
        Entry entry = entries.get(entries.size() - 1);
        piece.forEachEntry((name, value) -> {
            if (GROWING.contains(name) && value.isString()) {
                reply.hold(value.stringValue());
                entry.texts()
                        .computeIfAbsent(name, absent -> new StringBuilder())
                        .append(value.stringValue());
            } else if (!value.isNull() && !entry.fields().has(name)) {
                reply.hold(name + value);
                entry.fields().putRawValue(name, new RawValue(value.toString()));
            }
        });
    }

    void addTo(ReplyDraft reply) {
        if (!entries.isEmpty()) {
            ArrayNode all = Json.array();
            for (Entry entry : entries) {
                entry.texts().forEach((name, text) -> entry.fields().put(name, text.toString()));
                all.add(entry.fields());
            }
            reply.add(Block.Kind.HIDDEN).appendOpaque(all.toString());
        }
    }
}
