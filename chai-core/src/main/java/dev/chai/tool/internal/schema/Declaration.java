package dev.chai.tool.internal.schema;

import com.fasterxml.jackson.annotation.JacksonAnnotationsInside;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.chai.tool.ChaiParam;
import java.lang.annotation.Annotation;
import java.lang.reflect.AnnotatedArrayType;
import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.AnnotatedParameterizedType;
import java.lang.reflect.AnnotatedType;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Parameter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.springframework.core.KotlinDetector;
import org.springframework.core.Nullness;

/** Every place where one value is declared, such as a field with its getter, or a parameter in a class and its interface. */
public record Declaration(List<? extends AnnotatedElement> places) {

    static final Declaration NONE = new Declaration(List.of());

    /** The annotations on the places and on their types. */
    Stream<Annotation> annotations() {
        return places.stream()
                .flatMap(place -> Stream.of(place, typeOf(place)))
                .flatMap(place -> Arrays.stream(place.getAnnotations()))
                .distinct();
    }

    public <A extends Annotation> Optional<A> find(Class<A> type) {
        return annotations().filter(type::isInstance).map(type::cast).findFirst();
    }

    /** Matches by name, since the annotation's library may not be on the class path. */
    public boolean has(String annotation) {
        return annotations().anyMatch(found -> found.annotationType().getName().equals(annotation));
    }

    /** Whether the value has Jackson 2's or Jackson 3's annotation of this simple name, directly or in a bundle. */
    public boolean hasForJackson(String name) {
        return annotations().anyMatch(found -> isJacksons(found.annotationType(), name, new HashSet<>()));
    }

    private static boolean isJacksons(Class<?> annotation, String name, Set<Class<?>> bundles) {
        if (annotation.getName().startsWith("com.fasterxml.jackson.")
                || annotation.getName().startsWith("tools.jackson.")) {
            return annotation.getSimpleName().equals(name);
        }
        return annotation.isAnnotationPresent(JacksonAnnotationsInside.class)
                && bundles.add(annotation)
                && Arrays.stream(annotation.getAnnotations())
                        .anyMatch(inner -> isJacksons(inner.annotationType(), name, bundles));
    }

    String description() {
        return find(ChaiParam.class)
                .map(ChaiParam::description)
                .filter(text -> !text.isEmpty())
                .or(() -> find(JsonPropertyDescription.class).map(JsonPropertyDescription::value))
                .orElse("");
    }

    /** Whether the declaration lets the model leave the value out. */
    boolean optional() {
        boolean marked = annotations()
                .anyMatch(found -> found instanceof ChaiParam param
                        ? !param.required()
                        : found.annotationType().getSimpleName().equals("Nullable"));
        return hasDefault() || marked || places.stream().anyMatch(Declaration::nullableInKotlin);
    }

    /** Whether Kotlin supplies a value that is left out. */
    public boolean hasDefault() {
        return places.stream().anyMatch(place -> place instanceof Parameter parameter && Kotlin.hasDefault(parameter));
    }

    /** The declaration of a container's contents: an array's component, or else the last type argument. */
    Declaration contents() {
        List<AnnotatedType> contents = new ArrayList<>();
        for (AnnotatedElement place : places) {
            if (typeOf(place) instanceof AnnotatedArrayType array) {
                contents.add(array.getAnnotatedGenericComponentType());
            } else if (typeOf(place) instanceof AnnotatedParameterizedType generic) {
                AnnotatedType[] arguments = generic.getAnnotatedActualTypeArguments();
                contents.addAll(List.of(arguments).subList(Math.max(0, arguments.length - 1), arguments.length));
            }
        }
        return new Declaration(contents);
    }

    private static AnnotatedElement typeOf(AnnotatedElement place) {
        if (place instanceof Parameter parameter) {
            return parameter.getAnnotatedType();
        } else if (place instanceof Method method) {
            return method.getAnnotatedReturnType();
        }
        return place instanceof Field field ? field.getAnnotatedType() : place;
    }

    private static boolean nullableInKotlin(AnnotatedElement place) {
        return place instanceof Parameter parameter
                && KotlinDetector.isKotlinType(
                        parameter.getDeclaringExecutable().getDeclaringClass())
                && Nullness.forParameter(parameter) == Nullness.NULLABLE;
    }
}
