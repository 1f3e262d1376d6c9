package dev.chai.tool.internal.schema;

import com.fasterxml.jackson.annotation.JsonFormat;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.springframework.util.ClassUtils;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.DeserializationContext;
import tools.jackson.databind.JavaType;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.ValueDeserializer;
import tools.jackson.databind.annotation.JsonDeserialize;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;
import tools.jackson.databind.node.StringNode;
import tools.jackson.databind.util.Converter;

/** Works out the shapes of Java types by asking Jackson how it would bind them. One instance serves one binder. */
public final class ShapeResolver {

    private final JsonMapper mapper;
    private final DeserializationContext jackson;
    private final Set<Class<?>> checkedForJackson2 = new HashSet<>();
    private final ClassShapeResolver classes;

    public ShapeResolver(JsonMapper mapper) {
        this.mapper = mapper;
        jackson = mapper._deserializationContext();
        classes = new ClassShapeResolver(this, jackson);
    }

    /** The properties of each class met so far. */
    public Map<Class<?>, List<ClassShapeResolver.Property>> properties() {
        return classes.properties;
    }

    /** A named value. {@code passed} says that the value is an argument, which has no initial value to fall back on. */
    public Shape.Field field(String name, JavaType type, Declaration declaration, boolean passed) {
        boolean wrapper = type.isReferenceType();
        boolean required = ConstraintKeywords.requireValue(declaration) || !(wrapper || declaration.optional());
        try {
            boolean needsValue = passed && type.isPrimitive() && !type.hasRawClass(boolean.class);
            if (!required && needsValue && !declaration.hasDefault()) {
                Class<?> boxed = ClassUtils.resolvePrimitiveIfNecessary(type.getRawClass());
                throw new IllegalArgumentException("a primitive cannot be left out. Declare it as "
                        + boxed.getSimpleName() + ", or make it required.");
            }
            if (declaration.find(JsonTypeInfo.class).isPresent() && isMerelySealed(type)) {
                throw new IllegalArgumentException("@JsonTypeInfo belongs on the sealed type, not where it is used.");
            }
            return new Shape.Field(declared(type, declaration, false), required, wrapper);
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException("\"" + name + "\": " + e.getMessage(), e);
        }
    }

    private boolean isMerelySealed(JavaType type) {
        return type.getContentType() != null
                ? isMerelySealed(type.getContentType())
                : SealedTypes.subtypes(jackson, type) != null;
    }

    /** @throws IllegalArgumentException if the type cannot be bound */
    Shape of(JavaType type, Declaration declaration) {
        Class<?> raw = type.getRawClass();
        Scalar scalar = Scalar.of(raw);
        if (declaration.find(JsonDeserialize.class).map(ShapeResolver::custom).orElse(false)) {
            return new Shape.Any();
        }
        refuseJackson2(type);
        if (scalar != null) {
            String pattern =
                    declaration.find(JsonFormat.class).map(JsonFormat::pattern).orElse("");
            return pattern.isEmpty() ? scalar : Scalar.formatted(pattern);
        } else if (type.isEnumType()) {
            return new Shape.EnumOf(
                    Arrays.stream(raw.getEnumConstants()).map(this::constant).toList());
        } else if (type.isReferenceType()) {
            return declared(type.getReferencedType(), declaration.contents(), false);
        } else if (raw == ObjectNode.class) {
            return new Shape.MapOf(Scalar.STRING, new Shape.Any());
        } else if (raw == ArrayNode.class) {
            return new Shape.ListOf(new Shape.Any());
        } else if (raw == Object.class || raw == JsonNode.class) {
            return new Shape.Any();
        }
        try {
            if (!type.isContainerType()) {
                return classes.of(type);
            }
            Shape element = element(type, declaration.contents());
            jackson.findRootValueDeserializer(type);
            return type.isMapLikeType() ? new Shape.MapOf(key(type.getKeyType()), element) : new Shape.ListOf(element);
        } catch (JacksonException e) {
            throw unbindable(type, e.getOriginalMessage());
        }
    }

    private Shape element(JavaType container, Declaration declaration) {
        JavaType type = container.getContentType();
        boolean nullable = !type.isPrimitive() && (type.isReferenceType() || declaration.optional());
        // javac copies a constraint on an array to its component type, where Jakarta does not apply it.
        return declared(type, container.isArrayType() ? Declaration.NONE : declaration, nullable);
    }

    private Shape declared(JavaType type, Declaration declaration, boolean nullable) {
        Shape shape = of(type, declaration);
        ObjectNode keywords = ConstraintKeywords.of(declaration, type);
        String description = declaration.description();
        if (!description.isEmpty()) {
            Shape bare = shape instanceof Shape.Declared inner ? inner.shape() : shape;
            keywords.put("description", bare instanceof Scalar scalar ? scalar.describedAs(description) : description);
        }
        return keywords.isEmpty() && !nullable ? shape : new Shape.Declared(shape, keywords, nullable);
    }

    /** @throws IllegalArgumentException if the type counts on Jackson 2 to read it, and so would be bound unchecked */
    void refuseJackson2(JavaType type) {
        Class<?> raw = type.getRawClass();
        if (raw.isPrimitive() || raw.isArray() || raw.getName().startsWith("java.") || !checkedForJackson2.add(raw)) {
            return;
        }
        String complaint = Jackson2.isNode(raw)
                ? raw.getName() + " is Jackson 2's. Import it from tools.jackson.databind."
                : Jackson2.READING.complaint(jackson.getConfig(), jackson.introspectClassAnnotations(type));
        if (complaint != null) {
            throw new IllegalArgumentException(complaint);
        }
    }

    private Shape key(JavaType type) {
        refuseJackson2(type);
        Scalar scalar = Scalar.of(type.getRawClass());
        if (type.isEnumType()) {
            return new Shape.EnumOf(Arrays.stream(type.getRawClass().getEnumConstants())
                    .<JsonNode>map(value -> StringNode.valueOf(constant(value).asString()))
                    .toList());
        } else if (scalar == null) {
            return Scalar.STRING;
        } else if (scalar.keywords().path("type").asString().equals("string")) {
            return scalar;
        } else if (scalar.keywords().path("type").asString().equals("integer") && !type.hasRawClass(Byte.class)) {
            // One spelling for each number, or "1" and "01" would overwrite each other.
            String digits = "^(0|-?[1-9][0-9]*)$";
            return Scalar.pattern("an integer as the key", digits, "pattern", digits);
        }
        throw unbindable(type, "it cannot be the key of a JSON object");
    }

    private JsonNode constant(Object constant) {
        JsonNode value = mapper.readTree(mapper.writeValueAsString(constant));
        return value.isValueNode() ? value : StringNode.valueOf(((Enum<?>) constant).name());
    }

    /** Whether the application's own code reads the value, so that nothing is known of its shape. */
    static boolean custom(JsonDeserialize annotation) {
        return annotation.using() != ValueDeserializer.None.class || annotation.converter() != Converter.None.class;
    }

    static IllegalArgumentException unbindable(JavaType type, String reason) {
        return new IllegalArgumentException(type.toCanonical() + " cannot be read from JSON: " + reason
                + ". Use a record, a class with setters, an enum, a collection or a plain value.");
    }
}
