package dev.chai.tool.internal.schema;

import com.fasterxml.jackson.annotation.JsonProperty;
import java.lang.annotation.Annotation;
import java.lang.reflect.Executable;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.core.annotation.AnnotationUtils;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;
import tools.jackson.databind.AnnotationIntrospector;
import tools.jackson.databind.JacksonSerializable;
import tools.jackson.databind.annotation.JsonDeserialize;
import tools.jackson.databind.annotation.JsonPOJOBuilder;
import tools.jackson.databind.cfg.MapperConfig;
import tools.jackson.databind.introspect.Annotated;
import tools.jackson.databind.introspect.AnnotatedClass;
import tools.jackson.databind.introspect.AnnotatedMember;
import tools.jackson.databind.introspect.AnnotatedMethod;
import tools.jackson.databind.introspect.AnnotatedParameter;

/**
 * Finds Jackson 2's annotations and types, which Jackson 3 would silently ignore. They are matched by name,
 * since Jackson 2 may not be on the class path.
 */
public enum Jackson2 {
    READING("JsonDeserialize", "JsonPOJOBuilder", "JsonValueInstantiator"),
    WRITING("JsonSerialize", "JsonAppend");

    public static final String DATABIND = "com.fasterxml.jackson.databind.";
    public static final boolean PRESENT = ClassUtils.isPresent(DATABIND + "JsonNode", Jackson2.class.getClassLoader());

    private static final String OLD = DATABIND + "annotation.";
    private static final String NEW = "tools.jackson.databind.annotation.";
    private static final Set<String> BOTH_WAYS =
            Set.of("JsonNaming", "EnumNaming", "JsonTypeIdResolver", "JsonTypeResolver");

    @SuppressWarnings("ImmutableEnumChecker") // Set.of is immutable.
    private final Set<String> annotations;

    Jackson2(String... annotations) {
        this.annotations = Set.of(annotations);
    }

    public static boolean isNode(Class<?> type) {
        return isA(type, DATABIND + "JsonNode");
    }

    /** The complaint about a type that only Jackson 2 knows how to write, or null for any other. */
    public static @Nullable String asValue(Class<?> type) {
        if (isA(type, DATABIND + "JsonSerializable") && !JacksonSerializable.class.isAssignableFrom(type)) {
            return type.getName() + " implements Jackson 2's JsonSerializable, which Jackson 3 ignores."
                    + " Implement tools.jackson.databind.JacksonSerializable too, or give the JsonMapper a serializer"
                    + " for it.";
        }
        return isA(type, "org.springframework.http.converter.json.MappingJacksonValue")
                        || isA(type, DATABIND + "util.TokenBuffer")
                ? "only Jackson 2 can write a " + type.getName() + ". Return a record of what the model may see."
                : null;
    }

    /**
     * The complaint about an annotation on the class or on one of its members, or null. Jackson has already merged in
     * the annotations of supertypes, mix-ins and annotation bundles.
     */
    @Nullable
    public String complaint(MapperConfig<?> config, AnnotatedClass type) {
        for (Annotation old : found(type).toList()) {
            if (!hasJackson3Twin(type, old)
                    && !hasNoEffect(old, type.getRawType())
                    && !isAboutBuilder(old, type.getRawType())) {
                return wording(type.getName(), old);
            }
        }
        JsonDeserialize reader = this == READING ? type.getAnnotation(JsonDeserialize.class) : null;
        if ((reader != null && ShapeResolver.custom(reader))
                || (type.getName().startsWith("java.") && config.findMixInClassFor(type.getRawType()) == null)) {
            return null;
        }
        List<AnnotatedMember> members = members(type);
        for (AnnotatedMember member : members) {
            for (Annotation old : found(member).toList()) {
                // Jackson applies an annotation on any one member of a property to all of them.
                List<AnnotatedMember> property = members.stream()
                        .filter(other -> property(other).equals(property(member)))
                        .toList();
                if (property.stream().noneMatch(other -> hasJackson3Twin(other, old) || isUnaffected(config, other))
                        && !isIgnored(config, type, property)) {
                    return wording(member.getDeclaringClass().getName() + "." + name(member), old);
                }
            }
        }
        return null;
    }

    private Stream<Annotation> found(Annotated place) {
        return place.annotations().filter(annotation -> {
            Class<?> kind = annotation.annotationType();
            return kind.getName().startsWith(OLD)
                    && (annotations.contains(kind.getSimpleName()) || BOTH_WAYS.contains(kind.getSimpleName()));
        });
    }

    private static boolean hasJackson3Twin(Annotated place, Annotation old) {
        String twin = NEW + old.annotationType().getSimpleName();
        return place.annotations()
                .anyMatch(other -> other.annotationType().getName().equals(twin));
    }

    /** Whether the member is unused in this direction, or the mapper's own introspector gives it a serializer. */
    private boolean isUnaffected(MapperConfig<?> config, AnnotatedMember member) {
        AnnotationIntrospector introspector = config.getAnnotationIntrospector();
        JsonProperty.Access access = introspector.findPropertyAccess(config, member);
        return this == READING
                ? access == JsonProperty.Access.READ_ONLY
                : access == JsonProperty.Access.WRITE_ONLY || introspector.findSerializer(config, member) != null;
    }

    private boolean isIgnored(MapperConfig<?> config, AnnotatedClass type, List<AnnotatedMember> property) {
        Predicate<AnnotatedMember> marked =
                member -> config.getAnnotationIntrospector().hasIgnoreMarker(config, member);
        // A @JsonProperty on one member outweighs a @JsonIgnore on another, and may change the name.
        if (property.stream().anyMatch(member -> member.hasAnnotation(JsonProperty.class) && !marked.test(member))) {
            return false;
        }
        var ignorals = config.getDefaultPropertyIgnorals(type.getRawType(), type);
        Set<String> names = ignorals == null
                ? Set.of()
                : this == READING ? ignorals.findIgnoredForDeserialization() : ignorals.findIgnoredForSerialization();
        return property.stream().anyMatch(marked)
                || names.stream().anyMatch(property(property.get(0))::equalsIgnoreCase);
    }

    /** Generated classes often have a bare {@code @JsonSerialize}, or one whose {@code as} names the class itself. */
    private static boolean hasNoEffect(Annotation old, Class<?> type) {
        return old.annotationType().getSimpleName().endsWith("erialize")
                && Arrays.stream(old.annotationType().getDeclaredMethods())
                        .allMatch(attribute -> isNeutral(attribute, old, type));
    }

    /** The builder that Jackson 2's annotation names, as Lombok's {@code @Jacksonized} does by default, or null. */
    static @Nullable Class<?> builder(AnnotatedClass type) {
        // The annotation of a superclass names a builder of that class.
        return find(type.getRawType(), "JsonDeserialize")
                .map(old -> (Class<?>) AnnotationUtils.getValue(old, "builder"))
                .filter(builder -> builder != Void.class)
                .orElse(null);
    }

    static JsonPOJOBuilder.@Nullable Value builderConfig(AnnotatedClass builder) {
        return builder.annotations()
                .filter(old -> is(old, "JsonPOJOBuilder"))
                .findFirst()
                .map(old ->
                        new JsonPOJOBuilder.Value((String) AnnotationUtils.getValue(old, "buildMethodName"), (String)
                                AnnotationUtils.getValue(old, "withPrefix")))
                .orElse(null);
    }

    /** Whether the annotation says only what {@link #builder} and {@link #builderConfig} pass on to Jackson 3. */
    private static boolean isAboutBuilder(Annotation old, Class<?> type) {
        return is(old, "JsonPOJOBuilder")
                || (find(type, "JsonDeserialize").filter(old::equals).isPresent()
                        && Arrays.stream(old.annotationType().getDeclaredMethods())
                                .allMatch(attribute ->
                                        attribute.getName().equals("builder") || isNeutral(attribute, old, type)));
    }

    private static Optional<Annotation> find(Class<?> type, String name) {
        return Arrays.stream(type.getDeclaredAnnotations())
                .filter(old -> is(old, name))
                .findFirst();
    }

    private static boolean is(Annotation annotation, String name) {
        return annotation.annotationType().getName().equals(OLD + name);
    }

    private static boolean isNeutral(Method attribute, Annotation old, Class<?> type) {
        Object value = ReflectionUtils.invokeMethod(attribute, old);
        return Objects.equals(value, attribute.getDefaultValue())
                || (attribute.getName().equals("as") && type.equals(value));
    }

    private String wording(String place, Annotation old) {
        String name = old.annotationType().getSimpleName();
        return place + " has Jackson 2's @" + name + ", which Jackson 3 ignores. Put " + NEW + name
                + " beside it or in its place"
                + (this == WRITING ? ", or in a mix-in of the JsonMapper." : ".");
    }

    private static List<AnnotatedMember> members(AnnotatedClass type) {
        List<AnnotatedMember> members = new ArrayList<>();
        type.fields().forEach(members::add);
        type.memberMethods().forEach(members::add);
        Stream.concat(type.getConstructors().stream(), type.getFactoryMethods().stream())
                .flatMap(creator ->
                        IntStream.range(0, creator.getParameterCount()).mapToObj(creator::getParameter))
                .forEach(members::add);
        return members;
    }

    private static String name(AnnotatedMember member) {
        return member instanceof AnnotatedParameter parameter
                ? ((Executable) parameter.getMember()).getParameters()[parameter.getIndex()].getName()
                : member.getName();
    }

    /** The name that a field shares with its getter, setter and constructor parameter. */
    private static String property(AnnotatedMember member) {
        String name = name(member);
        return (member instanceof AnnotatedMethod ? name.replaceFirst("^(get|is|set)(?=\\p{Lu})", "") : name)
                .toLowerCase(Locale.ROOT);
    }

    private static boolean isA(@Nullable Class<?> type, String supertype) {
        return type != null
                && (type.getName().equals(supertype)
                        || isA(type.getSuperclass(), supertype)
                        || Arrays.stream(type.getInterfaces()).anyMatch(other -> isA(other, supertype)));
    }
}
