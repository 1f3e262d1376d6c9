package dev.chai.tool.internal.schema;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JavaType;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;
import tools.jackson.databind.node.StringNode;

/** The JSON that a Java type accepts. The schema and the check both come from the shape, so they cannot disagree. */
public interface Shape {

    /** The JSON Schema, given a way to refer to the objects in it. */
    ObjectNode schema(Function<ObjectOf, ObjectNode> reference);

    /** Reports what is wrong with a value, and returns it in the form that Jackson binds without loss. */
    JsonNode check(JsonNode value, Problems problems);

    default JsonNode check(Object step, JsonNode value, Problems problems) {
        problems.enter(step);
        JsonNode checked = check(value, problems);
        problems.leave();
        return checked;
    }

    /** Any JSON value. */
    record Any() implements Shape {

        @Override
        public ObjectNode schema(Function<ObjectOf, ObjectNode> reference) {
            return Json.object();
        }

        @Override
        public JsonNode check(JsonNode value, Problems problems) {
            if (value.isNumber()) {
                return Scalar.DECIMAL.check(value, problems);
            } else if (value.isArray()) {
                return new ListOf(this).check(value, problems);
            }
            return value.isObject() ? new MapOf(Scalar.STRING, this).check(value, problems) : value;
        }
    }

    /** A shape with the schema keywords of the place where it is used, which may also allow null. */
    record Declared(Shape shape, ObjectNode keywords, boolean nullable) implements Shape {

        @Override
        public ObjectNode schema(Function<ObjectOf, ObjectNode> reference) {
            ObjectNode schema = shape.schema(reference).setAll(keywords);
            if (nullable) {
                boolean bareUnion = schema.size() == 1 && schema.has("anyOf");
                schema = bareUnion
                        ? schema
                        : Json.object().set("anyOf", schema.arrayNode().add(schema));
                schema.withArrayProperty("anyOf").add(Json.schema("null"));
            }
            return schema;
        }

        @Override
        public JsonNode check(JsonNode value, Problems problems) {
            return nullable && value.isNull() ? value : shape.check(value, problems);
        }
    }

    record EnumOf(List<JsonNode> values) implements Shape {

        @Override
        public ObjectNode schema(Function<ObjectOf, ObjectNode> reference) {
            ObjectNode schema = values.stream().allMatch(JsonNode::isString) ? Json.schema("string") : Json.object();
            schema.putArray("enum").addAll(values);
            return schema;
        }

        @Override
        public JsonNode check(JsonNode value, Problems problems) {
            return values.contains(value) ? value : problems.expected("one of " + values, value);
        }
    }

    record ListOf(Shape element) implements Shape {

        @Override
        public ObjectNode schema(Function<ObjectOf, ObjectNode> reference) {
            return Json.schema("array").set("items", element.schema(reference));
        }

        @Override
        public JsonNode check(JsonNode value, Problems problems) {
            if (!(value instanceof ArrayNode array)) {
                return problems.expected("an array", value);
            }
            for (int i = 0; i < array.size(); i++) {
                array.set(i, element.check(i, array.get(i), problems));
            }
            return array;
        }
    }

    record MapOf(Shape key, Shape element) implements Shape {

        @Override
        public ObjectNode schema(Function<ObjectOf, ObjectNode> reference) {
            ObjectNode schema = Json.schema("object");
            if (!key.equals(Scalar.STRING)) {
                schema.set("propertyNames", key.schema(reference));
            }
            return schema.set("additionalProperties", element.schema(reference));
        }

        @Override
        public JsonNode check(JsonNode value, Problems problems) {
            if (!value.isObject()) {
                return problems.expected("an object", value);
            }
            for (Map.Entry<String, JsonNode> entry : value.properties()) {
                key.check(entry.getKey(), StringNode.valueOf(entry.getKey()), problems);
                entry.setValue(element.check(entry.getKey(), entry.getValue(), problems));
            }
            return value;
        }
    }

    /** Objects that are told apart by the value of one field. */
    record OneOf(String discriminator, Map<JsonNode, ObjectOf> options) implements Shape {

        @Override
        public ObjectNode schema(Function<ObjectOf, ObjectNode> reference) {
            ObjectNode schema = Json.object();
            options.values().stream().map(reference).forEach(schema.putArray("anyOf")::add);
            return schema;
        }

        @Override
        public JsonNode check(JsonNode value, Problems problems) {
            if (!value.isObject()) {
                return problems.expected("an object", value);
            }
            ObjectOf option = options.get(value.path(discriminator));
            if (option == null) {
                problems.add(List.of(discriminator), "expected one of " + options.keySet());
                return value;
            }
            return option.check(value, problems);
        }
    }

    /** One field of an object. With {@code absentIsNull}, Jackson is given a null, of which it makes an empty Optional. */
    record Field(Shape shape, boolean required, boolean absentIsNull) {}

    /** An object with named fields. It is filled after it is made, since a field may lead back to it. */
    public final class ObjectOf implements Shape {

        final JavaType type;
        public final Map<String, Field> fields = new LinkedHashMap<>();
        String description = "";

        /** The shape of fields with other names, or null if there may be none. */
        @Nullable
        Shape others;

        public ObjectOf(JavaType type) {
            this.type = type;
        }

        @Override
        public ObjectNode schema(Function<ObjectOf, ObjectNode> reference) {
            return reference.apply(this);
        }

        /** A model that is held to a schema writes fields in its order, and must choose a subtype before its fields. */
        void putFirst(String name, Field field) {
            Map<String, Field> rest = new LinkedHashMap<>(fields);
            fields.clear();
            fields.put(name, field);
            rest.forEach(fields::putIfAbsent);
        }

        ObjectNode definition(Function<ObjectOf, ObjectNode> reference) {
            ObjectNode schema = Json.schema("object");
            if (!description.isEmpty()) {
                schema.put("description", description);
            }
            ObjectNode properties = schema.putObject("properties");
            fields.forEach((name, field) -> {
                properties.set(name, field.shape().schema(reference));
                if (field.required()) {
                    schema.withArrayProperty("required").add(name);
                }
            });
            return schema.set(
                    "additionalProperties", others == null ? schema.booleanNode(false) : others.schema(reference));
        }

        @Override
        public JsonNode check(JsonNode value, Problems problems) {
            if (!(value instanceof ObjectNode object)) {
                return problems.expected("an object", value);
            }
            for (Map.Entry<String, JsonNode> entry : object.properties()) {
                Field field = fields.get(entry.getKey());
                Shape shape = field == null ? others : field.shape();
                if (shape == null) {
                    problems.add(List.of(entry.getKey()), "unknown field, expected " + knownFields());
                } else if (field == null || !entry.getValue().isNull()) {
                    entry.setValue(shape.check(entry.getKey(), entry.getValue(), problems));
                }
            }
            // Null means absent, as models in a strict schema mode have no other way to leave a field out.
            fields.forEach((name, field) -> {
                if (object.hasNonNull(name)) {
                    return;
                }
                if (field.required()) {
                    problems.add(List.of(name), object.has(name) ? "required, but null" : "required, but missing");
                } else if (field.absentIsNull()) {
                    object.putNull(name);
                } else {
                    object.remove(name);
                }
            });
            return object;
        }

        private String knownFields() {
            return fields.isEmpty() ? "none" : fields.keySet().stream().collect(Collectors.joining(", ", "only ", ""));
        }
    }
}
