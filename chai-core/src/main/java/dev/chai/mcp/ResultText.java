package dev.chai.mcp;

import io.modelcontextprotocol.modern.McpSchema;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.databind.JsonNode;

/** Turns a server's result into the text that the model gets. */
final class ResultText {

    private ResultText() {}

    /** Runs before the SDK binds a result, since the SDK refuses a whole result for one unknown kind of content. */
    static Map<Object, Object> withTextOnly(Map<?, ?> result) {
        Map<Object, Object> copy = new LinkedHashMap<>(result);
        List<?> content = result.get("content") instanceof List<?> list ? list : List.of();
        Stream<String> texts = content.stream().map(item -> describe(Channel.MAPPER.valueToTree(item)));
        var items = texts.map(text -> Map.of("type", "text", "text", text));
        copy.put("content", items.toList());
        return copy;
    }

    static String text(McpSchema.CallToolResult result) {
        List<String> texts = new ArrayList<>();
        result.content().forEach(item -> texts.add(((McpSchema.TextContent) item).text()));
        if (result.structuredContent() != null) {
            // Servers are asked to repeat structured content as text, but some give only a summary.
            String json = Channel.MAPPER.writeValueAsString(result.structuredContent());
            JsonNode value = Channel.MAPPER.readTree(json);
            long tokens = tokens(json);
            if (texts.stream().noneMatch(text -> repeats(text, value, tokens))) {
                texts.add(json);
            }
        }
        return String.join("\n", texts);
    }

    private static boolean repeats(String text, JsonNode value, long tokens) {
        // Many servers wrap a plain result in an object of one property.
        JsonNode only = value.size() == 1 ? value.iterator().next() : value;
        try {
            return (only.isString() && only.asString().equals(text))
                    // No memory was reserved for a larger tree than the value has.
                    || (tokens(text) <= tokens && List.of(value, only).contains(Channel.MAPPER.readTree(text)));
        } catch (JacksonException e) {
            return false;
        }
    }

    private static long tokens(String json) {
        long count = 0;
        try (JsonParser parser = Channel.MAPPER.createParser(json)) {
            while (parser.nextToken() != null) {
                count++;
            }
        }
        return count;
    }

    private static String describe(JsonNode item) {
        String type = item.path("type").asString("unknown");
        JsonNode body = item.has("resource") ? item.get("resource") : item;
        String text = body.path("text").asString("");
        if (type.equals("text")) {
            return text;
        }
        String label = Stream.of("name", "uri", "mimeType", "description")
                .filter(body::hasNonNull)
                .map(key -> ", " + body.get(key).asString(""))
                .collect(Collectors.joining("", "[" + type, ""));
        if (body.has("text")) {
            return label + "]\n" + text;
        }
        return label + (type.equals("resource_link") ? "]" : ": not shown, since only text can be passed on]");
    }
}
