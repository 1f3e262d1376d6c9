package dev.chai.provider;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.chai.model.ModelException;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.core.ObjectReadContext;
import tools.jackson.core.StreamReadConstraints;
import tools.jackson.core.TokenStreamFactory;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.core.util.JsonRecyclerPools;

/**
 * A cursor over JSON bytes that builds no tree. A value that is not read is skipped, and one of an unexpected type
 * reads as absent, so a reader names only what it wants.
 */
public final class JsonReader implements AutoCloseable {

    static final int MAX_DEPTH = 200;

    /** Jackson holds several copies of a string while it builds one, too many for a small heap past this size. */
    private static final int LARGE_PAYLOAD = 1024 * 1024;

    // The default buffer pool is a shared queue, which costs a third of the time spent on a stream.
    static final JsonFactory FACTORY = JsonFactory.builder()
            .recyclerPool(JsonRecyclerPools.threadLocalPool())
            .disable(TokenStreamFactory.Feature.CHARSET_DETECTION)
            .streamReadConstraints(StreamReadConstraints.builder()
                    .maxNestingDepth(MAX_DEPTH)
                    .maxStringLength(Integer.MAX_VALUE)
                    .build())
            .rootValueSeparator(",")
            .build();

    private final byte[] bytes;
    private final int offset;
    private final int length;
    private final JsonParser parser;

    JsonReader(byte[] bytes, int offset, int length) {
        this.bytes = bytes;
        this.offset = offset;
        this.length = length;
        this.parser = FACTORY.createParser(ObjectReadContext.empty(), bytes, offset, length);
        parser.nextToken();
    }

    /** Whether {@code text} is exactly one JSON object. */
    public static boolean isObject(String text) {
        byte[] bytes = text.getBytes(UTF_8);
        try (JsonReader json = new JsonReader(bytes, 0, bytes.length)) {
            return json.isObject() && json.parser.skipChildren().nextToken() == null;
        } catch (JacksonException e) {
            return false;
        }
    }

    /** Whether the cursor is at an object. */
    public boolean isObject() {
        return parser.currentToken() == JsonToken.START_OBJECT;
    }

    /** Whether the cursor is at an array. */
    public boolean isArray() {
        return parser.currentToken() == JsonToken.START_ARRAY;
    }

    /** The names in this object. For each, the cursor is at its value. Do not leave the loop early. */
    public Iterable<String> fields() {
        return !isObject()
                ? List.of()
                : () -> new Iterator<>() {
                    private @Nullable String name;

                    @Override
                    public boolean hasNext() {
                        if (name != null) {
                            parser.skipChildren();
                        }
                        name = parser.nextName();
                        return name != null;
                    }

                    @Override
                    public String next() {
                        parser.nextToken();
                        return Objects.requireNonNull(name);
                    }
                };
    }

    /** The positions in this array. For each, the cursor is at its item. Do not leave the loop early. */
    public Iterable<Integer> items() {
        return !isArray()
                ? List.of()
                : () -> new Iterator<>() {
                    private int position;

                    @Override
                    public boolean hasNext() {
                        if (position > 0) {
                            parser.skipChildren();
                        }
                        return parser.nextToken() != JsonToken.END_ARRAY;
                    }

                    @Override
                    public Integer next() {
                        return position++;
                    }
                };
    }

    /** This string, or the empty one. A string can be read only once. */
    public String string() {
        if (parser.currentToken() != JsonToken.VALUE_STRING) {
            return "";
        }
        if (length < LARGE_PAYLOAD) {
            return parser.getString();
        }
        SegmentedText text = new SegmentedText();
        parser.readString(text);
        return text.toString();
    }

    /** The string in one field of this object, or the empty one. */
    public String string(String name) {
        String found = "";
        for (String field : fields()) {
            found = field.equals(name) ? string() : found;
        }
        return found;
    }

    /** This whole number, or {@code otherwise}. */
    public @Nullable Long count(@Nullable Long otherwise) {
        return parser.currentToken() == JsonToken.VALUE_NUMBER_INT ? Long.valueOf(parser.getLongValue()) : otherwise;
    }

    /** The whole number in one field of this object, or {@code otherwise}. */
    public @Nullable Long count(String name, @Nullable Long otherwise) {
        Long found = otherwise;
        for (String field : fields()) {
            found = field.equals(name) ? count(found) : found;
        }
        return found;
    }

    /** This whole number, or -1. */
    public int index() {
        return parser.currentToken() == JsonToken.VALUE_NUMBER_INT ? parser.getIntValue() : -1;
    }

    /** Whether this value is {@code true}. */
    public boolean isTrue() {
        return parser.currentToken() == JsonToken.VALUE_TRUE;
    }

    /** This object or array as JSON text, or else {@link #string()}. */
    public String raw() {
        if (!isObject() && !isArray()) {
            return string();
        }
        int start = mark();
        parser.skipChildren();
        return since(start);
    }

    /** The place where this object or array starts. */
    public int mark() {
        return (int) parser.currentLocation().getByteOffset() - 1;
    }

    /** The JSON text from a {@link #mark()} to the end of the object or array that was just read. */
    public String since(int mark) {
        return new String(bytes, offset + mark, mark() + 1 - mark, UTF_8);
    }

    /** The failure that this whole payload reports. */
    public ModelException asError() {
        return ProviderError.classify(200, new String(bytes, offset, length, UTF_8));
    }

    /** Throws {@link #asError()} unless this value, that of an {@code error} field, is null or empty. */
    public void failIfPresent() {
        String error = raw();
        if (!error.isEmpty() && !error.equals("{}")) {
            throw asError();
        }
    }

    @Override
    public void close() {
        parser.close();
    }
}
