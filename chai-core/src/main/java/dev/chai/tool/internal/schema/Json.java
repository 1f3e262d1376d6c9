package dev.chai.tool.internal.schema;

import dev.chai.tool.ChaiParam;
import java.lang.reflect.Type;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.AnnotationIntrospector;
import tools.jackson.databind.DeserializationFeature;
import tools.jackson.databind.MapperFeature;
import tools.jackson.databind.PropertyName;
import tools.jackson.databind.cfg.CoercionAction;
import tools.jackson.databind.cfg.CoercionInputShape;
import tools.jackson.databind.cfg.DateTimeFeature;
import tools.jackson.databind.cfg.EnumFeature;
import tools.jackson.databind.cfg.JsonNodeFeature;
import tools.jackson.databind.cfg.MapperConfig;
import tools.jackson.databind.introspect.Annotated;
import tools.jackson.databind.introspect.AnnotatedMethod;
import tools.jackson.databind.introspect.NopAnnotationIntrospector;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;
import tools.jackson.databind.type.LogicalType;

/** The mappers for arguments and typed answers. They are Chai's own, so that an application's settings cannot loosen them. */
public final class Json {

    /** For JSON trees only. If this mapper bound an application's class, it would hold that class's loader for ever. */
    public static final JsonMapper TREES = strict().build();

    private static final ClassLoaderLocal<JsonMapper> BINDERS =
            new ClassLoaderLocal<>(() -> strict().addModule(SealedTypes.module())
                    .addModules(Kotlin.jacksonModules())
                    .build());

    private Json() {}

    /** The mapper that binds this type and the types within it. */
    public static JsonMapper binderOf(Type type) {
        return BINDERS.of(type);
    }

    private static JsonMapper.Builder strict() {
        return JsonMapper.builder()
                .annotationIntrospector(AnnotationIntrospector.pair(new ParamNames(), new LombokIntrospector()))
                .enable(
                        DeserializationFeature.FAIL_ON_READING_DUP_TREE_KEY,
                        DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS)
                .enable(JsonNodeFeature.USE_BIG_DECIMAL_FOR_FLOATS)
                // A Shape has refused every null that is not allowed before Jackson binds.
                .disable(DeserializationFeature.FAIL_ON_NULL_FOR_PRIMITIVES)
                .disable(EnumFeature.READ_ENUMS_USING_TO_STRING, EnumFeature.WRITE_ENUMS_USING_TO_STRING)
                .disable(DateTimeFeature.ADJUST_DATES_TO_CONTEXT_TIME_ZONE)
                .enable(DateTimeFeature.WRITE_DATES_WITH_ZONE_ID)
                .disable(MapperFeature.SORT_PROPERTIES_ALPHABETICALLY)
                .withCoercionConfig(
                        LogicalType.DateTime,
                        dates -> dates.setAcceptBlankAsEmpty(true)
                                .setCoercion(CoercionInputShape.EmptyString, CoercionAction.Fail));
    }

    static ObjectNode object() {
        return TREES.createObjectNode();
    }

    /** The schema {@code {"type": type}}. */
    static ObjectNode schema(String type) {
        return object().put("type", type);
    }

    /** Makes {@link ChaiParam#name()} rename a property. */
    private static final class ParamNames extends NopAnnotationIntrospector {

        private static final long serialVersionUID = 1L;

        @Override
        public @Nullable PropertyName findNameForDeserialization(MapperConfig<?> config, Annotated member) {
            ChaiParam param = member instanceof AnnotatedMethod method && !method.hasAnnotation(ChaiParam.class)
                    ? LombokBuilders.annotation(method.getMember(), ChaiParam.class)
                    : member.getAnnotation(ChaiParam.class);
            return param == null || param.name().isEmpty() ? null : PropertyName.construct(param.name());
        }

        @Override
        public @Nullable PropertyName findNameForSerialization(MapperConfig<?> config, Annotated member) {
            return findNameForDeserialization(config, member);
        }
    }
}
