package dev.chai.tool.internal.results;

import dev.chai.tool.internal.schema.Jackson2;
import dev.chai.tool.internal.schema.Json;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.JsonParser;
import tools.jackson.databind.BeanDescription;
import tools.jackson.databind.JavaType;
import tools.jackson.databind.SerializationConfig;
import tools.jackson.databind.SerializationContext;
import tools.jackson.databind.ValueSerializer;
import tools.jackson.databind.jsontype.TypeSerializer;
import tools.jackson.databind.ser.ValueSerializerModifier;
import tools.jackson.databind.ser.std.ToStringSerializer;
import tools.jackson.databind.type.CollectionType;
import tools.jackson.databind.type.MapType;

/** Writes Jackson 2's trees, and refuses any other value that Jackson 2 would write differently, at any depth. */
final class Jackson2Results extends ValueSerializerModifier {

    private static final long serialVersionUID = 1L;

    @Override
    public ValueSerializer<?> modifySerializer(
            SerializationConfig config, BeanDescription.Supplier bean, ValueSerializer<?> serializer) {
        boolean tree = Jackson2.isNode(bean.getBeanClass()) && !isChosen(serializer);
        return tree ? new Tree() : checked(config, bean, serializer);
    }

    @Override
    public ValueSerializer<?> modifyKeySerializer(
            SerializationConfig config, JavaType type, BeanDescription.Supplier bean, ValueSerializer<?> serializer) {
        return checked(config, bean, serializer);
    }

    @Override
    public ValueSerializer<?> modifyCollectionSerializer(
            SerializationConfig config,
            CollectionType type,
            BeanDescription.Supplier bean,
            ValueSerializer<?> serializer) {
        return checked(config, bean, serializer);
    }

    @Override
    public ValueSerializer<?> modifyMapSerializer(
            SerializationConfig config, MapType type, BeanDescription.Supplier bean, ValueSerializer<?> serializer) {
        return checked(config, bean, serializer);
    }

    private static ValueSerializer<?> checked(
            SerializationConfig config, BeanDescription.Supplier bean, ValueSerializer<?> serializer) {
        if (isChosen(serializer)) {
            return serializer;
        }
        String complaint = Jackson2.asValue(bean.getBeanClass());
        if (complaint == null) {
            complaint = Jackson2.WRITING.complaint(config, bean.getClassInfo());
        }
        return complaint == null ? serializer : RefusingSerializer.ofDeclaration(complaint);
    }

    /** Whether a module of the application gave the type this serializer, which then takes the place of Jackson 2's. */
    private static boolean isChosen(ValueSerializer<?> serializer) {
        return serializer instanceof ToStringSerializer
                || !serializer.getClass().getName().startsWith("tools.jackson.databind.");
    }

    private static final class Tree extends ValueSerializer<Object> {

        @Override
        public void serialize(Object node, JsonGenerator json, SerializationContext context) {
            refuseObjects(node);
            // A node's text is its JSON, and that of a missing node is empty.
            try (JsonParser parser = Json.TREES.createParser(node.toString())) {
                if (parser.nextToken() == null) {
                    json.writeNull();
                }
                for (; parser.hasCurrentToken(); parser.nextToken()) {
                    json.copyCurrentEventExact(parser);
                }
            }
        }

        @Override
        public void serializeWithType(
                Object node, JsonGenerator json, SerializationContext context, TypeSerializer types) {
            serialize(node, json, context);
        }

        /** Jackson 2 would write a Java object in the tree with none of the application's masks. */
        private static void refuseObjects(Object node) {
            if (node.getClass().getName().equals(Jackson2.DATABIND + "node.POJONode")) {
                throw new IllegalArgumentException("a Jackson 2 JsonNode holds a Java object, to which the JsonMapper's"
                        + " masks cannot apply. Return a Map or a tools.jackson.databind.JsonNode.");
            }
            ((Iterable<?>) node).forEach(Tree::refuseObjects);
        }
    }
}
