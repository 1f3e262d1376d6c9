package dev.chai.tool.internal.schema;

import com.fasterxml.jackson.annotation.JsonIgnore;
import java.lang.annotation.Annotation;
import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.core.annotation.AnnotationUtils;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;
import org.springframework.util.StringUtils;

/**
 * Recognises the builders that Lombok writes. Lombok's annotations are gone at run time, so a builder is known by its
 * shape: a nested class with {@code build()}, and a public method for each of its fields.
 */
final class LombokBuilders {

    private LombokBuilders() {}

    /** The one builder that is nested in this class, or null. */
    static @Nullable Class<?> of(Class<?> type) {
        List<Class<?>> builders = Arrays.stream(type.getDeclaredClasses())
                .filter(nested -> !Modifier.isAbstract(nested.getModifiers()) && isBuilder(nested))
                .toList();
        return builders.size() == 1 ? builders.get(0) : null;
    }

    static boolean isBuilder(Class<?> type) {
        Class<?> built = type.getDeclaringClass();
        Method build = built == null ? null : ClassUtils.getMethodIfAvailable(type, "build");
        return build != null
                && build.getReturnType() == built
                && Modifier.isStatic(type.getModifiers())
                && properties(type).stream()
                        .allMatch(name -> Arrays.stream(type.getMethods()).anyMatch(method -> sets(method, name)));
    }

    /** The property that a builder's method sets. Null for any other member, such as a singular adder. */
    static @Nullable String property(@Nullable Member member) {
        return member instanceof Method method && isBuilder(method.getDeclaringClass())
                ? properties(method.getDeclaringClass()).stream()
                        .filter(name -> sets(method, name))
                        .findFirst()
                        .orElse(null)
                : null;
    }

    /** The field that a builder's method fills, which is where the application puts its annotations. */
    static @Nullable Field target(@Nullable Member member) {
        String name = property(member);
        return member == null || name == null
                ? null
                : ReflectionUtils.findField(member.getDeclaringClass().getDeclaringClass(), name);
    }

    /** What the built class says of the property that a builder's method sets: on its field, its setter or its getter. */
    static <A extends Annotation> @Nullable A annotation(Member member, Class<A> kind) {
        Field field = target(member);
        if (field == null) {
            return null;
        }
        Class<?> owner = field.getDeclaringClass();
        String capital = StringUtils.capitalize(field.getName());
        // Jackson itself reads an accessor's @JsonIgnore, which may hide the property in one direction only.
        Stream<@Nullable AnnotatedElement> places = kind == JsonIgnore.class
                ? Stream.of(field)
                : Stream.of(
                        field,
                        ReflectionUtils.findMethod(owner, "set" + capital, field.getType()),
                        ReflectionUtils.findMethod(owner, "get" + capital),
                        ReflectionUtils.findMethod(owner, "is" + capital));
        return places.flatMap(
                        place -> Stream.ofNullable(place == null ? null : AnnotationUtils.getAnnotation(place, kind)))
                .findFirst()
                .orElse(null);
    }

    /** Whether a field has {@code @Builder.Default}, whose value an all-arguments constructor would not give it. */
    static boolean hasDefaults(Class<?> type) {
        return Arrays.stream(type.getDeclaredMethods())
                .anyMatch(method -> method.getName().startsWith("$default$"));
    }

    /** The properties in order. A default or a singular map has two fields, such as size$value and size$set. */
    static List<String> properties(Class<?> builder) {
        List<String> names = new ArrayList<>();
        ReflectionUtils.doWithFields(
                builder,
                field -> names.add(field.getName().replaceFirst("\\$(value|set|key)$", "")),
                field -> !Modifier.isStatic(field.getModifiers()) && !field.isSynthetic());
        return names.stream().distinct().toList();
    }

    private static boolean sets(Method method, String property) {
        String capital = StringUtils.capitalize(property);
        return method.getParameterCount() == 1
                && Modifier.isPublic(method.getModifiers())
                && Stream.of(property, "with" + capital, "set" + capital).anyMatch(method.getName()::equals);
    }
}
