package dev.chai.tool.internal.results;

import com.fasterxml.jackson.annotation.JsonFormat;
import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import dev.chai.tool.internal.schema.SealedTypes;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.util.StringUtils;
import tools.jackson.core.JsonGenerator;
import tools.jackson.databind.BeanDescription;
import tools.jackson.databind.JavaType;
import tools.jackson.databind.PropertyMetadata;
import tools.jackson.databind.PropertyName;
import tools.jackson.databind.SerializationConfig;
import tools.jackson.databind.SerializationContext;
import tools.jackson.databind.cfg.MapperConfig;
import tools.jackson.databind.introspect.AnnotatedClass;
import tools.jackson.databind.introspect.BeanPropertyDefinition;
import tools.jackson.databind.introspect.VirtualAnnotatedMember;
import tools.jackson.databind.jsontype.NamedType;
import tools.jackson.databind.jsontype.TypeSerializer;
import tools.jackson.databind.ser.BeanPropertyWriter;
import tools.jackson.databind.ser.ValueSerializerModifier;
import tools.jackson.databind.ser.VirtualBeanPropertyWriter;
import tools.jackson.databind.util.SimpleBeanPropertyDefinition;

/**
 * Names a value's subtype in a result, as an argument does. Otherwise {@code Approved(id)} and {@code Declined(id)} would
 * look alike to the model. Jackson names none for a type that is merely sealed, nor for the elements of a returned list.
 */
final class SubtypeResults extends ValueSerializerModifier {

    private static final long serialVersionUID = 1L;

    @Override
    public List<BeanPropertyWriter> changeProperties(
            SerializationConfig config, BeanDescription.Supplier bean, List<BeanPropertyWriter> properties) {
        Class<?> type = bean.getBeanClass();
        JsonTypeInfo.Value annotated =
                config.getAnnotationIntrospector().findPolymorphicTypeInfo(config, bean.getClassInfo());
        String field = annotated != null
                ? field(annotated)
                : SealedTypes.parent(type) != null ? SealedTypes.discriminator(type) : null;
        if (field == null
                || config.getDefaultTyper(bean.getType()) != null
                || bean.findExpectedFormat(type).getShape() == JsonFormat.Shape.ARRAY
                || properties.stream().anyMatch(property -> property.getName().equals(field))
                || (properties.isEmpty() && UnwritableResults.hidesState(config, bean.get()))) {
            return properties;
        }
        JavaType text = config.constructType(String.class);
        BeanPropertyDefinition definition = SimpleBeanPropertyDefinition.construct(
                config,
                new VirtualAnnotatedMember(bean.getClassInfo(), type, field, text),
                PropertyName.construct(field),
                PropertyMetadata.STD_REQUIRED,
                JsonInclude.Include.NON_NULL);
        List<BeanPropertyWriter> named = new ArrayList<>(properties);
        named.add(0, new Name(definition, bean.getClassInfo(), text, annotated == null ? name(config, type) : null));
        return named;
    }

    private static @Nullable String field(JsonTypeInfo.Value annotated) {
        JsonTypeInfo.Id id = annotated.getIdType();
        if ((id != JsonTypeInfo.Id.NAME && id != JsonTypeInfo.Id.SIMPLE_NAME)
                || annotated.getInclusionType() != JsonTypeInfo.As.PROPERTY) {
            return null;
        }
        return StringUtils.hasLength(annotated.getPropertyName())
                ? annotated.getPropertyName()
                : id.getDefaultPropertyName();
    }

    private static String name(SerializationConfig config, Class<?> type) {
        for (Class<?> parent = SealedTypes.parent(type); parent != null; parent = SealedTypes.parent(parent)) {
            AnnotatedClass annotated = config.classIntrospectorInstance()
                    .forOperation(config)
                    .introspectClassAnnotations(config.constructType(parent));
            for (NamedType named : config.getSubtypeResolver().collectAndResolveSubtypesByClass(config, annotated)) {
                if (named.getType() == type && named.hasName()) {
                    return named.getName();
                }
            }
        }
        return type.getSimpleName();
    }

    private static final class Name extends VirtualBeanPropertyWriter {

        /** The subtype's name, or null if Jackson's annotations give the name. */
        private final @Nullable String implied;

        Name(BeanPropertyDefinition definition, AnnotatedClass owner, JavaType type, @Nullable String implied) {
            super(definition, owner.getAnnotations(), type);
            this.implied = implied;
        }

        private Name(Name base, PropertyName name) {
            super(base, name);
            this.implied = base.implied;
        }

        /** Jackson renames each property of a value that is unwrapped with a prefix. */
        @Override
        protected BeanPropertyWriter _new(PropertyName name) {
            return new Name(this, name);
        }

        @Override
        protected @Nullable Object value(Object bean, JsonGenerator json, SerializationContext context) {
            // This property is the first, so the object already has a property only if Jackson has named the type, or
            // if the value is unwrapped into another.
            if (json.streamWriteContext().hasCurrentName()) {
                return null;
            }
            if (implied != null) {
                return implied;
            }
            TypeSerializer types = context.findTypeSerializer(context.constructType(bean.getClass()));
            return types == null ? null : types.getTypeIdResolver().idFromValue(context, bean);
        }

        @Override
        public VirtualBeanPropertyWriter withConfig(
                MapperConfig<?> config, AnnotatedClass owner, BeanPropertyDefinition definition, JavaType type) {
            return new Name(definition, owner, type, implied);
        }
    }
}
