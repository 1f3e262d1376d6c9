package dev.chai.tool;

import java.lang.reflect.Type;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.util.ConcurrentReferenceHashMap;
import tools.jackson.databind.JavaType;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.ObjectReader;

/**
 * The JSON Schema and the strict binding of one Java type. It is immutable and thread-safe.
 *
 * @param <T> the Java type
 */
public final class JsonType<T> {

    private static final String WRAPPER_FIELD = "value";

    private record CacheKey(Type type, @Nullable BeanFactory beans) {}

    /** Soft references, so that the cache keeps no class loader alive. */
    private static final Map<CacheKey, JsonType<?>> CACHE = new ConcurrentReferenceHashMap<>();

    private final Shape root;
    private final boolean wrapped;
    private final String schema;
    private final ObjectReader reader;
    private final Validation validation;

    private JsonType(JavaType type, @Nullable BeanFactory beans) {
        Shapes shapes = new Shapes();
        Shape shape = shapes.of(type, Declaration.NONE);
        if (type.isJavaLangObject() || type.hasRawClass(JsonNode.class)) {
            shape = new Shape.MapOf(Scalar.STRING, new Shape.Any());
        }
        wrapped = type.isReferenceType() || !(shape instanceof Shape.ObjectOf || shape instanceof Shape.MapOf);
        if (wrapped) {
            Shape.ObjectOf wrapper = new Shape.ObjectOf(type);
            wrapper.fields.put(WRAPPER_FIELD, shapes.field(WRAPPER_FIELD, type, Declaration.NONE, true));
            shape = wrapper;
        }
        root = shape;
        schema = Schemas.of(root);
        reader = Json.MAPPER.readerFor(type);
        validation = Validation.of(shapes, List.of(wrapped ? WRAPPER_FIELD : ""), null, beans);
    }

    /**
     * Returns the one instance for a class or a generic type.
     *
     * @throws IllegalArgumentException if the type cannot be read from JSON
     */
    public static <T> JsonType<T> of(Type type) {
        return of(type, null);
    }

    /** The same, checked by the Jakarta {@code ValidatorFactory} in {@code beans} if there is one. */
    @SuppressWarnings("unchecked")
    public static <T> JsonType<T> of(Type type, @Nullable BeanFactory beans) {
        CacheKey key = new CacheKey(type, beans);
        JsonType<?> known = CACHE.get(key);
        if (known == null) {
            JsonType<?> made = new JsonType<>(Json.MAPPER.constructType(type), beans);
            known = Objects.requireNonNullElse(CACHE.putIfAbsent(key, made), made);
        }
        return (JsonType<T>) known;
    }

    /** A JSON Schema whose root is an object. A type that is no JSON object is wrapped as {@code {"value": ...}}. */
    public String schema() {
        return schema;
    }

    /**
     * Binds JSON that follows {@link #schema()}, and checks its Jakarta constraints.
     *
     * @throws ToolException with the path of each wrong field and what was expected, in words for a model
     */
    @SuppressWarnings("unchecked")
    public T read(String json) {
        JsonNode tree = Binder.parse(json, root);
        Object value = wrapped
                ? Binder.bind(reader, tree.get(WRAPPER_FIELD), List.of(WRAPPER_FIELD))
                : Binder.bind(reader, tree, List.of());
        validation.check(new @Nullable Object[] {value});
        return (T) Objects.requireNonNull(value, "The type's own deserializer returned null");
    }
}
