package dev.chai.tool.internal.schema;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import dev.chai.tool.ChaiParam;
import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ReflectionUtils;
import org.springframework.util.StringUtils;
import tools.jackson.core.JsonParser;
import tools.jackson.databind.BeanDescription;
import tools.jackson.databind.BeanProperty;
import tools.jackson.databind.DeserializationConfig;
import tools.jackson.databind.DeserializationContext;
import tools.jackson.databind.JacksonModule;
import tools.jackson.databind.JavaType;
import tools.jackson.databind.ValueDeserializer;
import tools.jackson.databind.cfg.MapperConfig;
import tools.jackson.databind.deser.AbstractDeserializer;
import tools.jackson.databind.deser.ValueDeserializerModifier;
import tools.jackson.databind.introspect.Annotated;
import tools.jackson.databind.jsontype.TypeDeserializer;
import tools.jackson.databind.jsontype.TypeResolverBuilder;
import tools.jackson.databind.jsontype.TypeResolverProvider;
import tools.jackson.databind.module.SimpleModule;

/**
 * Reads a sealed type that Jackson has no way to read, by a field that names the subtype. An introspector that implied
 * {@code @JsonTypeInfo} would be shorter, but would also override the application's own creators and deserializers.
 */
public final class SealedTypes extends ValueDeserializerModifier {

    private static final long serialVersionUID = 1L;

    static JacksonModule module() {
        return new SimpleModule(SealedTypes.class.getName()).setDeserializerModifier(new SealedTypes());
    }

    /** How the subtypes are told apart, or null if the type is not read by this class. */
    static @Nullable TypeDeserializer subtypes(DeserializationContext context, JavaType type) {
        return type.getRawClass().isSealed()
                        && context.findContextualValueDeserializer(type, null) instanceof ByName reader
                ? reader.subtypes
                : null;
    }

    /** The application's sealed interface or abstract class that permits this type, if any. */
    public static @Nullable Class<?> parent(Class<?> type) {
        return Stream.concat(Stream.ofNullable(type.getSuperclass()), Arrays.stream(type.getInterfaces()))
                .filter(parent -> parent.isSealed()
                        && Modifier.isAbstract(parent.getModifiers())
                        && !parent.getName().startsWith("java."))
                .findFirst()
                .orElse(null);
    }

    /** The field that names the subtype. The name is the same throughout a hierarchy, and no subtype has it. */
    public static String discriminator(Class<?> type) {
        Class<?> parent = parent(type);
        if (parent != null) {
            return discriminator(parent);
        }
        Set<String> taken = new HashSet<>();
        addNames(type, taken);
        String name = "type";
        while (taken.contains(name)) {
            name = "_" + name;
        }
        return name;
    }

    private static void addNames(Class<?> type, Set<String> names) {
        ReflectionUtils.doWithFields(type, field -> addNames(field.getName(), field, names));
        ReflectionUtils.doWithMethods(type, method -> {
            addNames(StringUtils.uncapitalize(method.getName().replaceFirst("^[gs]et", "")), method, names);
        });
        for (Class<?> subtype : type.isSealed() ? type.getPermittedSubclasses() : new Class<?>[0]) {
            addNames(subtype, names);
        }
    }

    private static void addNames(String javaName, AnnotatedElement member, Set<String> names) {
        names.add(javaName);
        Stream.ofNullable(member.getAnnotation(JsonProperty.class)).forEach(named -> names.add(named.value()));
        Stream.ofNullable(member.getAnnotation(ChaiParam.class)).forEach(named -> names.add(named.name()));
    }

    @Override
    public ValueDeserializer<?> modifyDeserializer(
            DeserializationConfig config, BeanDescription.Supplier bean, ValueDeserializer<?> deserializer) {
        return deserializer instanceof AbstractDeserializer
                        && bean.getBeanClass().isSealed()
                        && config.getAnnotationIntrospector().findPolymorphicTypeInfo(config, bean.getClassInfo())
                                == null
                ? new ByName(bean.getType(), null)
                : deserializer;
    }

    /** Resolves subtypes as if the sealed type had this class's annotation, with its discriminator as the property. */
    @JsonTypeInfo(use = JsonTypeInfo.Id.SIMPLE_NAME)
    private static final class ImpliedTypeInfo extends TypeResolverProvider {

        private static final long serialVersionUID = 1L;

        @Override
        protected TypeResolverBuilder<?> _findTypeResolver(MapperConfig<?> config, Annotated place, JavaType type) {
            JsonTypeInfo annotation = ImpliedTypeInfo.class.getAnnotation(JsonTypeInfo.class);
            var implied = JsonTypeInfo.Value.from(annotation).withPropertyName(discriminator(type.getRawClass()));
            return _constructStdTypeResolverBuilder(config, implied, type);
        }
    }

    private static final class ByName extends ValueDeserializer<Object> {

        private final JavaType type;
        private final @Nullable TypeDeserializer subtypes;

        ByName(JavaType type, @Nullable TypeDeserializer subtypes) {
            this.type = type;
            this.subtypes = subtypes;
        }

        @Override
        public ValueDeserializer<?> createContextual(DeserializationContext context, @Nullable BeanProperty property) {
            var classInfo = context.introspectClassAnnotations(type);
            return new ByName(type, new ImpliedTypeInfo().findTypeDeserializer(context, type, classInfo));
        }

        @Override
        public Object deserialize(JsonParser parser, DeserializationContext context) {
            return Objects.requireNonNull(subtypes).deserializeTypedFromObject(parser, context);
        }
    }
}
