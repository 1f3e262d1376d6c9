package dev.chai.tool.internal.results;

import tools.jackson.core.JsonGenerator;
import tools.jackson.databind.JavaType;
import tools.jackson.databind.SerializationContext;
import tools.jackson.databind.ValueSerializer;
import tools.jackson.databind.jsonFormatVisitors.JsonFormatVisitorWrapper;
import tools.jackson.databind.jsontype.TypeSerializer;

/** Replaces the serializer of a type that must not be written, and throws an error that names the fix. */
final class RefusingSerializer extends ValueSerializer<Object> {

    private final String complaint;
    private final boolean refusesDeclaration;

    private RefusingSerializer(String complaint, boolean refusesDeclaration) {
        this.complaint = complaint;
        this.refusesDeclaration = refusesDeclaration;
    }

    /** Refuses values of just this class. A tool may still declare the class, since a subclass may be fit to write. */
    static RefusingSerializer ofValue(String complaint) {
        return new RefusingSerializer(complaint, false);
    }

    /** Also refuses, at start-up, each tool whose declared result leads to the class. */
    static RefusingSerializer ofDeclaration(String complaint) {
        return new RefusingSerializer(complaint, true);
    }

    boolean refusesDeclaration() {
        return refusesDeclaration;
    }

    @Override
    public void serialize(Object value, JsonGenerator json, SerializationContext context) {
        throw new IllegalArgumentException(complaint);
    }

    @Override
    public void serializeWithType(
            Object value, JsonGenerator json, SerializationContext context, TypeSerializer types) {
        serialize(value, json, context);
    }

    @Override
    public void acceptJsonFormatVisitor(JsonFormatVisitorWrapper visitor, JavaType type) {
        if (refusesDeclaration && visitor instanceof ResultTypeCheck walk) {
            walk.refuse(complaint);
        }
    }
}
