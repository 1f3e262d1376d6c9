package dev.chai.conversation;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import com.fasterxml.jackson.annotation.JsonValue;
import dev.chai.model.FailureReason;
import dev.chai.model.Limit;
import dev.chai.model.Limits;
import dev.chai.model.Part;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.StreamReadConstraints;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.core.json.JsonWriteFeature;
import tools.jackson.databind.DeserializationFeature;
import tools.jackson.databind.json.JsonMapper;

/**
 * The stored format: {@code {"version":1,"data":...}}, where the data is a record by its components' names. Renaming a
 * component is therefore a new version, which needs a migration from each earlier one. Applications have no need to
 * name this class.
 */
public final class StoredJson {

    private static final int VERSION = 1;

    private record Envelope(int version, Object data) {}

    @JsonTypeInfo(use = JsonTypeInfo.Id.NAME, property = "type")
    @JsonSubTypes({
        @JsonSubTypes.Type(value = Part.Text.class, name = "text"),
        @JsonSubTypes.Type(value = Part.Reasoning.class, name = "reasoning"),
        @JsonSubTypes.Type(value = Part.Media.class, name = "media"),
        @JsonSubTypes.Type(value = Part.ToolCall.class, name = "tool_call"),
        @JsonSubTypes.Type(value = Part.ToolResult.class, name = "tool_result")
    })
    private interface TaggedPart {}

    private abstract static class LimitsAsMap {
        @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
        @SuppressWarnings({"UnusedMethod", "UnusedVariable"})
        static Limits of(Map<Limit, Long> amounts) {
            return Limits.UNSET;
        }

        @JsonValue
        @SuppressWarnings("UnusedMethod")
        abstract Map<Limit, Long> toMap();
    }

    private static final JsonMapper JSON = JsonMapper.builder(JsonFactory.builder()
                    // Whatever was written must be readable.
                    .streamReadConstraints(StreamReadConstraints.builder()
                            .maxStringLength(Integer.MAX_VALUE)
                            .maxNameLength(Integer.MAX_VALUE)
                            .build())
                    // Surrogates are escaped, as NUL is, so that half of a pair survives a database's UTF-8.
                    .disable(JsonWriteFeature.COMBINE_UNICODE_SURROGATES_IN_UTF8)
                    .build())
            .addMixIn(Part.class, TaggedPart.class)
            .addMixIn(Limits.class, LimitsAsMap.class)
            .changeDefaultPropertyInclusion(inclusion -> inclusion.withValueInclusion(JsonInclude.Include.NON_NULL))
            .disable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS)
            .build();

    private StoredJson() {}

    public static String write(Object data) {
        return new String(JSON.writeValueAsBytes(new Envelope(VERSION, data)), StandardCharsets.UTF_8);
    }

    public static <T> T read(String stored, Class<T> type) {
        try (JsonParser parser = JSON.createParser(stored)) {
            parser.nextToken();
            int version = "version".equals(parser.nextName()) ? parser.nextIntValue(0) : 0;
            if (version != VERSION) {
                throw new StoreException(
                        FailureReason.STORE_FAILED,
                        "Stored data has format version " + version + ", and this release of Chai reads " + VERSION);
            }
            parser.nextName();
            parser.nextToken();
            return JSON.readValue(parser, type);
        } catch (JacksonException e) {
            throw new StoreException(FailureReason.STORE_FAILED, "A stored " + type.getSimpleName() + " is damaged", e);
        }
    }
}
