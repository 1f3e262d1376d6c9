package dev.chai.tool.internal.schema;

import static dev.chai.tool.internal.schema.ShapeResolver.unbindable;

import com.fasterxml.jackson.annotation.JsonClassDescription;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import dev.chai.tool.internal.schema.Shape.ObjectOf;
import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Executable;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ReflectionUtils;
import tools.jackson.databind.BeanDescription;
import tools.jackson.databind.DeserializationConfig;
import tools.jackson.databind.DeserializationContext;
import tools.jackson.databind.JavaType;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.annotation.JsonDeserialize;
import tools.jackson.databind.deser.CreatorProperty;
import tools.jackson.databind.deser.ValueInstantiator;
import tools.jackson.databind.deser.bean.BeanDeserializerBase;
import tools.jackson.databind.introspect.AnnotatedField;
import tools.jackson.databind.introspect.AnnotatedMember;
import tools.jackson.databind.introspect.AnnotatedParameter;
import tools.jackson.databind.introspect.BeanPropertyDefinition;
import tools.jackson.databind.jsontype.NamedType;
import tools.jackson.databind.jsontype.TypeDeserializer;
import tools.jackson.databind.node.StringNode;
import tools.jackson.databind.util.NameTransformer;

/** The part of {@link ShapeResolver} that reads records and classes: their subtypes, creators and properties. */
final class ClassShapeResolver {

    /** A property of a bound class, with a way to read it back for validation. */
    record Property(
            String javaName, String jsonName, @Nullable AnnotatedMember accessor) {}

    /** The key of subtype S as an option of B. Only there does S have the field that names the subtype. */
    private interface Case<B, S> {}

    private final ShapeResolver shapes;
    private final DeserializationContext jackson;
    private final DeserializationConfig config;
    private final Map<JavaType, ObjectOf> objects = new HashMap<>();
    final Map<Class<?>, List<Property>> properties = new HashMap<>();

    ClassShapeResolver(ShapeResolver shapes, DeserializationContext jackson) {
        this.shapes = shapes;
        this.jackson = jackson;
        this.config = jackson.getConfig();
    }

    Shape of(JavaType type) {
        if (type.getRawClass().getName().startsWith("java.")) {
            throw unbindable(type, "it is not data that a model can write");
        }
        TypeDeserializer annotated = jackson.findTypeDeserializer(type);
        TypeDeserializer subtypes = annotated != null ? annotated : SealedTypes.subtypes(jackson, type);
        return subtypes == null ? concrete(type, type) : oneOf(type, subtypes, annotated == null);
    }

    /** @param implied whether the type is merely sealed, with no {@code @JsonTypeInfo} */
    private Shape oneOf(JavaType type, TypeDeserializer subtypes, boolean implied) {
        JsonTypeInfo.Id mechanism = subtypes.getTypeIdResolver().getMechanism();
        JsonTypeInfo.As inclusion = subtypes.getTypeInclusion();
        if ((mechanism != JsonTypeInfo.Id.NAME && mechanism != JsonTypeInfo.Id.SIMPLE_NAME)
                || (inclusion != JsonTypeInfo.As.PROPERTY && inclusion != JsonTypeInfo.As.EXISTING_PROPERTY)) {
            throw unbindable(type, "subtypes need @JsonTypeInfo(use = NAME) with the name in a property");
        }
        Map<JsonNode, ObjectOf> options = new LinkedHashMap<>();
        var classInfo = jackson.introspectBeanDescription(type).getClassInfo();
        for (NamedType named : config.getSubtypeResolver().collectAndResolveSubtypesByClass(config, classInfo)) {
            Class<?> raw = named.getType();
            if (!type.isTypeOrSuperTypeOf(raw)) {
                continue;
            }
            JavaType subtype = jackson.constructSpecializedType(type, raw);
            JavaType key =
                    implied ? jackson.getTypeFactory().constructParametricType(Case.class, type, subtype) : subtype;
            if (subtype.isConcrete() && !subtype.isEnumType() && concrete(subtype, key) instanceof ObjectOf option) {
                JsonNode id = StringNode.valueOf(named.hasName() ? named.getName() : defaultId(raw, mechanism));
                option.putFirst(
                        subtypes.getPropertyName(), new Shape.Field(new Shape.EnumOf(List.of(id)), true, false));
                if (options.put(id, option) != null && implied) {
                    throw unbindable(type, "two subtypes are named " + id + ", so one needs a @JsonTypeName");
                }
            } else if (subtype.isEnumType() || (implied && (subtype.isConcrete() || !raw.isSealed()))) {
                throw unbindable(type, "its subtype " + raw.getName() + " is no record or class with fields");
            }
        }
        if (options.isEmpty()) {
            throw unbindable(type, "it has no @JsonSubTypes");
        }
        return options.size() == 1
                ? options.values().iterator().next()
                : new Shape.OneOf(subtypes.getPropertyName(), options);
    }

    /** @param key identifies the object in the cache, and names its definition in the schema */
    private Shape concrete(JavaType type, JavaType key) {
        ObjectOf known = objects.get(key);
        if (known != null) {
            return known;
        }
        shapes.refuseJackson2(type);
        BeanDescription description = jackson.introspectBeanDescription(type);
        if (!(jackson.findContextualValueDeserializer(type, null) instanceof BeanDeserializerBase bean)) {
            JsonDeserialize annotation = description.getClassAnnotations().get(JsonDeserialize.class);
            if (annotation != null && ShapeResolver.custom(annotation)) {
                return new Shape.Any();
            }
            throw unbindable(type, "it is abstract, and neither is sealed nor has @JsonTypeInfo with @JsonSubTypes");
        }
        ValueInstantiator creator = bean.getValueInstantiator();
        // If the type has a builder, the value class is the builder.
        shapes.refuseJackson2(jackson.constructType(creator.getValueClass()));
        if (creator.canCreateUsingDelegate()) {
            return shapes.of(creator.getDelegateType(config), Declaration.NONE);
        } else if (creator.canCreateUsingArrayDelegate()) {
            return shapes.of(creator.getArrayDelegateType(config), Declaration.NONE);
        } else if (creator.canCreateFromObjectWith()
                || (creator.canCreateUsingDefault() && description.findJsonValueAccessor() == null)) {
            return object(type, key, bean, description);
        }
        Class<?> single;
        if (creator.canCreateFromString()) {
            single = String.class;
        } else if (creator.canCreateFromBigDecimal()) {
            single = BigDecimal.class;
        } else if (creator.canCreateFromLong() || creator.canCreateFromInt()) {
            single = creator.canCreateFromLong() ? Long.class : Integer.class;
        } else {
            throw unbindable(type, "it has no constructor that Jackson can call (a nested class must be static)");
        }
        return Objects.requireNonNull(Scalar.of(single));
    }

    private ObjectOf object(JavaType type, JavaType key, BeanDeserializerBase bean, BeanDescription description) {
        ObjectOf object = new ObjectOf(key);
        objects.put(key, object);
        JsonClassDescription text = description.getClassAnnotations().get(JsonClassDescription.class);
        object.description = text == null ? "" : text.value();
        object.others = description.findAnySetterAccessor() == null ? null : new Shape.Any();

        Map<String, BeanPropertyDefinition> definitions = new LinkedHashMap<>();
        description.findProperties().forEach(definition -> definitions.put(definition.getName(), definition));
        Map<Field, String> built = new HashMap<>();
        bean.properties().forEachRemaining(property -> {
            if (!property.isIgnorable() && !property.isInjectionOnly()) {
                String name = property.getName();
                Declaration declaration = declaration(type, property.getMember(), definitions.get(name));
                Field target = LombokBuilders.target(property.getMember().getMember());
                if (target != null && !definitions.containsKey(name)) {
                    built.put(target, name);
                }
                object.fields.put(
                        name, shapes.field(name, property.getType(), declaration, property instanceof CreatorProperty));
            }
        });
        object.fields.keySet().removeAll(ignored(description));
        List<Property> readable = new ArrayList<>();
        definitions.forEach((name, definition) -> {
            AnnotatedMember primary = definition.getPrimaryMember();
            NameTransformer unwrapped = primary == null
                    ? null
                    : jackson.getAnnotationIntrospector().findUnwrappingNameTransformer(config, primary);
            if (unwrapped != null
                    && concrete(definition.getPrimaryType(), definition.getPrimaryType()) instanceof ObjectOf inner) {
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
        // A builder may fill a field that has no getter, or one of another name.
        for (AnnotatedField field : description.getClassInfo().fields()) {
            String name = built.get(field.getAnnotated());
            if (name != null) {
                field.fixAccess(true);
                readable.add(new Property(field.getName(), name, field));
            }
        }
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
                .findPropertyIgnoralByName(config, description.getClassInfo())
                .findIgnoredForDeserialization());
        return names;
    }

    private static Declaration declaration(
            JavaType owner, AnnotatedMember mutator, @Nullable BeanPropertyDefinition definition) {
        List<AnnotatedElement> places = new ArrayList<>();
        if (mutator instanceof AnnotatedParameter parameter) {
            places.add(((Executable) parameter.getMember()).getParameters()[parameter.getIndex()]);
        } else if (mutator.getMember() instanceof Method setter && setter.getParameterCount() == 1) {
            places.addAll(List.of(setter, setter.getParameters()[0]));
            Stream.ofNullable(LombokBuilders.target(setter)).forEach(places::add);
        }
        if (definition != null) {
            Stream.ofNullable(ReflectionUtils.findField(owner.getRawClass(), definition.getInternalName()))
                    .forEach(places::add);
            Stream.ofNullable(definition.getGetter()).forEach(getter -> places.add(getter.getAnnotated()));
        }
        return new Declaration(places);
    }

    private static String defaultId(Class<?> type, JsonTypeInfo.Id mechanism) {
        return mechanism == JsonTypeInfo.Id.SIMPLE_NAME
                ? type.getSimpleName()
                : type.getName().substring(type.getName().lastIndexOf('.') + 1);
    }
}
