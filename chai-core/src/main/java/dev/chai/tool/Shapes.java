package dev.chai.tool;

import com.fasterxml.jackson.annotation.JsonClassDescription;
import com.fasterxml.jackson.annotation.JsonFormat;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import dev.chai.tool.Shape.ObjectOf;
import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Executable;
import java.lang.reflect.Method;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.BeanDescription;
import tools.jackson.databind.DeserializationContext;
import tools.jackson.databind.JavaType;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.ValueDeserializer;
import tools.jackson.databind.annotation.JsonDeserialize;
import tools.jackson.databind.deser.CreatorProperty;
import tools.jackson.databind.deser.ValueInstantiator;
import tools.jackson.databind.deser.bean.BeanDeserializerBase;
import tools.jackson.databind.introspect.AnnotatedMember;
import tools.jackson.databind.introspect.AnnotatedParameter;
import tools.jackson.databind.introspect.BeanPropertyDefinition;
import tools.jackson.databind.jsontype.NamedType;
import tools.jackson.databind.jsontype.TypeDeserializer;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;
import tools.jackson.databind.node.StringNode;
import tools.jackson.databind.util.Converter;
import tools.jackson.databind.util.NameTransformer;

/** Works out the shapes of Java types by asking Jackson how it would bind them. One instance serves one binder. */
final class Shapes {

    /** A property of a bound class, with a way to read it back for validation. */
    record Property(
            String javaName, String jsonName, @Nullable AnnotatedMember accessor) {}

    private final DeserializationContext jackson = Json.MAPPER._deserializationContext();
    private final Map<JavaType, ObjectOf> objects = new HashMap<>();
    private final Map<Class<?>, List<Property>> properties = new HashMap<>();

    /** The properties of each class met so far. */
    Map<Class<?>, List<Property>> properties() {
        return properties;
    }

    /** A named value. {@code passed} says that it is an argument, which has no initial value to fall back on. */
    Shape.Field field(String name, JavaType type, Declaration declaration, boolean passed) {
        boolean wrapper = type.isReferenceType();
        boolean required = ConstraintKeywords.requireValue(declaration) || !(wrapper || declaration.optional());
        try {
            if (!required && passed && type.isPrimitive() && !type.hasRawClass(boolean.class)) {
                throw new IllegalArgumentException("a primitive cannot be left out. Declare it as "
                        + ClassUtils.resolvePrimitiveIfNecessary(type.getRawClass())
                                .getSimpleName() + ", or make it required.");
            }
            return new Shape.Field(declared(type, declaration, false), required, wrapper);
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException("\"" + name + "\": " + e.getMessage(), e);
        }
    }

    /** @throws IllegalArgumentException if the type cannot be bound */
    Shape of(JavaType type, Declaration declaration) {
        Class<?> raw = type.getRawClass();
        Scalar scalar = Scalar.of(raw);
        if (declaration.find(JsonDeserialize.class).filter(Shapes::custom).isPresent()) {
            return new Shape.Any();
        } else if (scalar != null) {
            String pattern =
                    declaration.find(JsonFormat.class).map(JsonFormat::pattern).orElse("");
            return pattern.isEmpty() ? scalar : Scalar.text(null, "text in the format " + pattern, text -> text);
        } else if (type.isEnumType()) {
            return new Shape.EnumOf(
                    Arrays.stream(raw.getEnumConstants()).map(Shapes::constant).toList());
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
                return bean(type);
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
            boolean hinted = shape instanceof Scalar scalar && scalar.keywords().has("description");
            keywords.put("description", hinted ? description + " (" + ((Scalar) shape).expected() + ")" : description);
        }
        return keywords.isEmpty() && !nullable ? shape : new Shape.Declared(shape, keywords, nullable);
    }

    private Shape key(JavaType type) {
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

    private Shape bean(JavaType type) {
        if (type.getRawClass().getName().startsWith("java.")) {
            throw unbindable(type, "it is not data that a model can write");
        }
        TypeDeserializer subtypes = jackson.findTypeDeserializer(type);
        if (subtypes == null) {
            return concrete(type);
        }
        if (!List.of(JsonTypeInfo.Id.NAME, JsonTypeInfo.Id.SIMPLE_NAME)
                        .contains(subtypes.getTypeIdResolver().getMechanism())
                || !List.of(JsonTypeInfo.As.PROPERTY, JsonTypeInfo.As.EXISTING_PROPERTY)
                        .contains(subtypes.getTypeInclusion())) {
            throw unbindable(type, "subtypes need @JsonTypeInfo(use = NAME) with the name in a property");
        }
        Map<JsonNode, ObjectOf> options = new LinkedHashMap<>();
        for (NamedType named : jackson.getConfig()
                .getSubtypeResolver()
                .collectAndResolveSubtypesByClass(
                        jackson.getConfig(),
                        jackson.introspectBeanDescription(type).getClassInfo())) {
            if (!type.isTypeOrSuperTypeOf(named.getType())) {
                continue;
            }
            JavaType subtype = jackson.constructSpecializedType(type, named.getType());
            if (subtype.isConcrete() && concrete(subtype) instanceof ObjectOf option) {
                JsonNode id =
                        StringNode.valueOf(named.hasName() ? named.getName() : defaultId(named.getType(), subtypes));
                option.fields.put(
                        subtypes.getPropertyName(), new Shape.Field(new Shape.EnumOf(List.of(id)), true, false));
                options.put(id, option);
            }
        }
        if (options.isEmpty()) {
            throw unbindable(type, "it has no @JsonSubTypes");
        }
        return options.size() == 1
                ? options.values().iterator().next()
                : new Shape.OneOf(subtypes.getPropertyName(), options);
    }

    private Shape concrete(JavaType type) {
        ObjectOf known = objects.get(type);
        if (known != null) {
            return known;
        }
        BeanDescription description = jackson.introspectBeanDescription(type);
        if (!(jackson.findContextualValueDeserializer(type, null) instanceof BeanDeserializerBase bean)) {
            JsonDeserialize annotation = description.getClassAnnotations().get(JsonDeserialize.class);
            if (annotation != null && custom(annotation)) {
                return new Shape.Any();
            }
            throw unbindable(type, "it is abstract, and has no @JsonTypeInfo with @JsonSubTypes");
        }
        ValueInstantiator creator = bean.getValueInstantiator();
        if (creator.canCreateUsingDelegate()) {
            return of(creator.getDelegateType(jackson.getConfig()), Declaration.NONE);
        } else if (creator.canCreateUsingArrayDelegate()) {
            return of(creator.getArrayDelegateType(jackson.getConfig()), Declaration.NONE);
        } else if (creator.canCreateFromObjectWith()
                || (creator.canCreateUsingDefault() && description.findJsonValueAccessor() == null)) {
            return object(type, bean, description);
        }
        Class<?> single = creator.canCreateFromString()
                ? String.class
                : creator.canCreateFromLong()
                        ? Long.class
                        : creator.canCreateFromInt()
                                ? Integer.class
                                : creator.canCreateFromBigDecimal() ? BigDecimal.class : null;
        if (single == null) {
            throw unbindable(type, "it has no constructor that Jackson can call (a nested class must be static)");
        }
        return Objects.requireNonNull(Scalar.of(single));
    }

    private ObjectOf object(JavaType type, BeanDeserializerBase bean, BeanDescription description) {
        ObjectOf object = new ObjectOf(type);
        objects.put(type, object);
        JsonClassDescription text = description.getClassAnnotations().get(JsonClassDescription.class);
        object.description = text == null ? "" : text.value();
        object.others = description.findAnySetterAccessor() == null ? null : new Shape.Any();

        Map<String, BeanPropertyDefinition> definitions = new LinkedHashMap<>();
        description.findProperties().forEach(definition -> definitions.put(definition.getName(), definition));
        bean.properties().forEachRemaining(property -> {
            if (!property.isIgnorable() && !property.isInjectionOnly()) {
                Declaration declaration = declaration(property.getMember(), definitions.get(property.getName()));
                object.fields.put(
                        property.getName(),
                        field(
                                property.getName(),
                                property.getType(),
                                declaration,
                                property instanceof CreatorProperty));
            }
        });
        object.fields.keySet().removeAll(ignored(description));
        List<Property> readable = new ArrayList<>();
        definitions.forEach((name, definition) -> {
            NameTransformer unwrapped = definition.getPrimaryMember() == null
                    ? null
                    : jackson.getAnnotationIntrospector()
                            .findUnwrappingNameTransformer(jackson.getConfig(), definition.getPrimaryMember());
            if (unwrapped != null && concrete(definition.getPrimaryType()) instanceof ObjectOf inner) {
                object.fields.remove(name);
                inner.fields.forEach((innerName, field) -> object.fields.put(unwrapped.transform(innerName), field));
            }
            AnnotatedMember accessor =
                    unwrapped != null || object.fields.containsKey(name) ? definition.getAccessor() : null;
            if (accessor != null) {
                accessor.fixAccess(true);
            }
            readable.add(new Property(definition.getInternalName(), name, accessor));
        });
        if (object.fields.isEmpty()
                && object.others == null
                && description.getClassInfo().getFieldCount() > 0) {
            throw unbindable(type, "Jackson can set none of its fields");
        }
        properties.put(type.getRawClass(), readable);
        return object;
    }

    private Set<String> ignored(BeanDescription description) {
        Set<String> names = new HashSet<>(description.getIgnoredPropertyNames());
        names.addAll(jackson.getAnnotationIntrospector()
                .findPropertyIgnoralByName(jackson.getConfig(), description.getClassInfo())
                .findIgnoredForDeserialization());
        return names;
    }

    private static Declaration declaration(AnnotatedMember mutator, @Nullable BeanPropertyDefinition definition) {
        List<AnnotatedElement> places = new ArrayList<>();
        if (mutator instanceof AnnotatedParameter parameter) {
            places.add(((Executable) parameter.getMember()).getParameters()[parameter.getIndex()]);
        } else if (mutator.getMember() instanceof Method setter && setter.getParameterCount() == 1) {
            places.addAll(List.of(setter, setter.getParameters()[0]));
        }
        if (definition != null) {
            Stream.of(
                            ReflectionUtils.findField(mutator.getDeclaringClass(), definition.getInternalName()),
                            definition.hasGetter() ? definition.getGetter().getAnnotated() : null)
                    .filter(Objects::nonNull)
                    .forEach(places::add);
        }
        return new Declaration(places);
    }

    private static JsonNode constant(Object constant) {
        JsonNode value = Json.MAPPER.readTree(Json.MAPPER.writeValueAsString(constant));
        return value.isValueNode() ? value : StringNode.valueOf(((Enum<?>) constant).name());
    }

    private static String defaultId(Class<?> type, TypeDeserializer subtypes) {
        return subtypes.getTypeIdResolver().getMechanism() == JsonTypeInfo.Id.SIMPLE_NAME
                ? type.getSimpleName()
                : type.getName().substring(type.getName().lastIndexOf('.') + 1);
    }

    /** Whether the application's own code reads the value, so that nothing is known of its shape. */
    private static boolean custom(JsonDeserialize annotation) {
        return annotation.using() != ValueDeserializer.None.class || annotation.converter() != Converter.None.class;
    }

    private static IllegalArgumentException unbindable(JavaType type, String reason) {
        return new IllegalArgumentException(type.toCanonical() + " cannot be read from JSON: " + reason
                + ". Use a record, a class with setters, an enum, a collection or a plain value.");
    }
}
