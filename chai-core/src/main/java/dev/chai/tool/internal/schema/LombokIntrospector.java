package dev.chai.tool.internal.schema;

import com.fasterxml.jackson.annotation.JsonAnySetter;
import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonIncludeProperties;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyOrder;
import com.fasterxml.jackson.annotation.JsonValue;
import java.lang.annotation.Annotation;
import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.core.annotation.AnnotationUtils;
import tools.jackson.databind.annotation.JsonDeserialize;
import tools.jackson.databind.annotation.JsonNaming;
import tools.jackson.databind.annotation.JsonPOJOBuilder;
import tools.jackson.databind.cfg.MapperConfig;
import tools.jackson.databind.introspect.Annotated;
import tools.jackson.databind.introspect.AnnotatedClass;
import tools.jackson.databind.introspect.AnnotatedMember;
import tools.jackson.databind.introspect.AnnotatedMethod;
import tools.jackson.databind.introspect.JacksonAnnotationIntrospector;
import tools.jackson.databind.introspect.PotentialCreator;

/** Jackson's annotations, and the builders and static constructors of Lombok's classes, which have none. */
final class LombokIntrospector extends JacksonAnnotationIntrospector {

    private static final long serialVersionUID = 1L;

    private static final Set<Class<?>> SHARED_WITH_BUILDER =
            Set.of(JsonNaming.class, JsonIgnoreProperties.class, JsonIncludeProperties.class, JsonPropertyOrder.class);

    @Override
    public @Nullable Class<?> findPOJOBuilder(MapperConfig<?> config, AnnotatedClass type) {
        if (type.hasAnnotation(JsonDeserialize.class)) {
            return super.findPOJOBuilder(config, type);
        }
        Class<?> jacksonized = Jackson2.builder(type);
        return jacksonized == null && needsBuilder(type) ? LombokBuilders.of(type.getRawType()) : jacksonized;
    }

    @Override
    public JsonPOJOBuilder.@Nullable Value findPOJOBuilderConfig(MapperConfig<?> config, AnnotatedClass builder) {
        JsonPOJOBuilder.Value own = super.findPOJOBuilderConfig(config, builder);
        return own != null ? own : Jackson2.builderConfig(builder);
    }

    /** The factory of {@code @Value(staticConstructor = "of")}, which has the parameters of the private constructor. */
    @Override
    public @Nullable PotentialCreator findPreferredCreator(
            MapperConfig<?> config,
            AnnotatedClass type,
            List<PotentialCreator> constructors,
            List<PotentialCreator> factories,
            Optional<PotentialCreator> noArguments) {
        if (noArguments.isPresent()
                || constructors.size() != 1
                || !(constructors.get(0).creator().getAnnotated() instanceof Constructor<?> only)
                || !Modifier.isPrivate(only.getModifiers())
                || !isPlainClass(type)) {
            return null;
        }
        List<PotentialCreator> alike = factories.stream()
                .filter(factory -> factory.creator().getRawType() == type.getRawType()
                        && factory.creator().getAnnotated() instanceof Executable method
                        && Modifier.isPublic(method.getModifiers())
                        && signature(method).equals(signature(only)))
                .toList();
        return alike.size() == 1 ? alike.get(0) : null;
    }

    @Override
    public @Nullable String findImplicitPropertyName(MapperConfig<?> config, AnnotatedMember member) {
        String name = member instanceof AnnotatedMethod ? LombokBuilders.property(member.getMember()) : null;
        return name != null ? name : super.findImplicitPropertyName(config, member);
    }

    /** Reflection gives methods in no set order, and a model writes fields in the schema's order. */
    @Override
    public String @Nullable [] findSerializationPropertyOrder(MapperConfig<?> config, AnnotatedClass type) {
        String[] own = super.findSerializationPropertyOrder(config, type);
        return own == null && LombokBuilders.isBuilder(type.getRawType())
                ? LombokBuilders.properties(type.getRawType()).toArray(String[]::new)
                : own;
    }

    @Override
    public boolean hasIgnoreMarker(MapperConfig<?> config, AnnotatedMember member) {
        return super.hasIgnoreMarker(config, member)
                || (member instanceof AnnotatedMethod method
                        && LombokBuilders.isBuilder(method.getDeclaringClass())
                        && LombokBuilders.property(method.getMember()) == null
                        && findNameForDeserialization(config, method) == null
                        && !method.hasAnnotation(JsonAnySetter.class));
    }

    /** Lombok copies only some annotations to a builder, so the rest are taken from the class that it builds. */
    @Override
    protected <A extends Annotation> @Nullable A _findAnnotation(Annotated place, Class<A> kind) {
        A own = place.getAnnotation(kind);
        if (own != null) {
            return own;
        }
        if (place instanceof AnnotatedClass type
                && SHARED_WITH_BUILDER.contains(kind)
                && LombokBuilders.isBuilder(type.getRawType())) {
            return AnnotationUtils.findAnnotation(type.getRawType().getDeclaringClass(), kind);
        }
        return place instanceof AnnotatedMethod method ? LombokBuilders.annotation(method.getMember(), kind) : null;
    }

    /** Whether Jackson has no constructor to call, or only one that would lose the defaults. */
    private static boolean needsBuilder(AnnotatedClass type) {
        if (!isPlainClass(type)) {
            return false;
        }
        Class<?> raw = type.getRawType();
        return Arrays.stream(raw.getConstructors()).anyMatch(visible -> visible.getParameterCount() > 0)
                ? LombokBuilders.hasDefaults(raw) && raw.getSuperclass() == Object.class
                : type.getDefaultConstructor() == null;
    }

    /** A concrete class of the application that does not tell Jackson how to make it. */
    private static boolean isPlainClass(AnnotatedClass type) {
        Class<?> raw = type.getRawType();
        if (raw.isRecord()
                || raw.isEnum()
                || Modifier.isAbstract(raw.getModifiers())
                || raw.getName().startsWith("java.")) {
            return false;
        }
        Stream<Executable> executables =
                Stream.concat(Arrays.stream(raw.getDeclaredConstructors()), Arrays.stream(raw.getDeclaredMethods()));
        return executables.noneMatch(LombokIntrospector::isJacksonCreatorOrValue)
                && Arrays.stream(raw.getDeclaredFields())
                        .noneMatch(field -> field.isAnnotationPresent(JsonValue.class));
    }

    private static boolean isJacksonCreatorOrValue(Executable executable) {
        return executable.isAnnotationPresent(JsonCreator.class)
                || executable.isAnnotationPresent(JsonValue.class)
                || Set.of("valueOf", "fromString").contains(executable.getName())
                || (executable instanceof Constructor
                        && Arrays.stream(executable.getParameters())
                                .anyMatch(parameter -> parameter.isAnnotationPresent(JsonProperty.class)));
    }

    private static List<String> signature(Executable executable) {
        return Arrays.stream(executable.getParameters())
                .map(parameter -> parameter.getType().getName() + " " + parameter.getName())
                .toList();
    }
}
