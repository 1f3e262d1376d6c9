package dev.chai.provider;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Base64;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.ObjectWriteContext;
import tools.jackson.core.util.ByteArrayBuilder;

/** Writes JSON values, separated by commas, with no tree. */
public final class JsonWriter {

    private final ByteArrayBuilder bytes = new ByteArrayBuilder(256);
    private final JsonGenerator generator = JsonReader.FACTORY.createGenerator(ObjectWriteContext.empty(), bytes);

    JsonWriter() {}

    /** Opens an object as an item. */
    public JsonWriter object() {
        generator.writeStartObject();
        return this;
    }

    /** Opens an object as a field. */
    public JsonWriter object(String name) {
        generator.writeName(name);
        return object();
    }

    /** Opens an array as a field. */
    public JsonWriter array(String name) {
        generator.writeName(name).writeStartArray();
        return this;
    }

    /** Closes the innermost object or array. */
    public JsonWriter end() {
        if (generator.streamWriteContext().inArray()) {
            generator.writeEndArray();
        } else {
            generator.writeEndObject();
        }
        return this;
    }

    /** Writes a string field, unless the value is null. */
    public JsonWriter field(String name, @Nullable String value) {
        if (value != null) {
            // Encoding first replaces half a surrogate pair, for which providers refuse the whole request.
            byte[] utf8 = value.getBytes(UTF_8);
            generator.writeName(name).writeUTF8String(utf8, 0, utf8.length);
        }
        return this;
    }

    /** Writes a field whose value is a prefix that needs no escaping, and then these bytes in Base64. */
    public JsonWriter base64(String name, String prefix, byte[] value) {
        // Megabytes go past the generator, which would look at each for something to escape.
        generator.writeName(name).writeRawValue('"' + prefix).flush();
        bytes.write(Base64.getEncoder().encode(value));
        generator.writeRaw('"');
        return this;
    }

    /** Writes a field whose value is already JSON. */
    public JsonWriter raw(String name, String json) {
        generator.writeName(name);
        return raw(json);
    }

    /** Writes an item that is already JSON. */
    public JsonWriter raw(String json) {
        generator.writeRawValue(new String(json.getBytes(UTF_8), UTF_8));
        return this;
    }

    byte[] toBytes() {
        generator.close();
        return bytes.toByteArray();
    }
}
