package dev.chai.autoconfigure.internal.agent;

import dev.chai.tool.internal.results.ResultJson;
import dev.chai.tool.internal.schema.Jackson2;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactoryUtils;
import org.springframework.context.ApplicationContext;
import org.springframework.util.ClassUtils;
import tools.jackson.databind.JacksonModule;
import tools.jackson.databind.ObjectMapper;
import tools.jackson.databind.json.JsonMapper;

/**
 * Finds the mapper that writes tool results. If the application may mask values in some other mapper, the
 * mapper found refuses every result. Only the agents that would send JSON to the model then fail.
 */
final class ResultMapperLookup {

    private static final String BEAN = "chaiJsonMapper";
    private static final String DECLARATION = "@Bean(defaultCandidate = false) JsonMapper " + BEAN + "(...)";

    /** Modules from these packages add types, and hide nothing. */
    private static final List<String> LIBRARIES =
            List.of("com.fasterxml.jackson.datatype.", "com.fasterxml.jackson.module.", "org.springframework.");

    /** @param writer kept so that short-lived agents go on sharing its serializers */
    private record Found(@Nullable JsonMapper mapper, ResultJson writer) {}

    private final ApplicationContext context;
    private volatile @Nullable Found found;

    ResultMapperLookup(ApplicationContext context) {
        this.context = context;
    }

    /** Null if the application has no Jackson beans at all. */
    @Nullable
    JsonMapper find() {
        Found known = found;
        if (known == null) {
            JsonMapper mapper = choose();
            known = new Found(mapper, ResultJson.of(mapper));
            found = known;
        }
        return known.mapper;
    }

    private @Nullable JsonMapper choose() {
        if (context.containsBean(BEAN)) {
            return context.getBean(BEAN, JsonMapper.class);
        }
        List<String> legacy = new ArrayList<>(jackson2("ObjectMapper"));
        legacy.addAll(jackson2("JsonSerializer"));
        jackson2("Module").stream().filter(bean -> !isLibraryModule(bean)).forEach(legacy::add);
        if (!legacy.isEmpty()) {
            return ResultJson.refusing("the Jackson 2 beans " + legacy + " may mask values, but results are written by"
                    + " Jackson 3. Declare " + DECLARATION + " with the same masks, or with none if they have none.");
        }
        JsonMapper unique = context.getBeanProvider(JsonMapper.class).getIfUnique();
        if (unique != null) {
            return unique;
        }
        List<String> mappers = names(JsonMapper.class);
        if (!mappers.isEmpty()) {
            return ResultJson.refusing("any of the JsonMapper beans " + mappers + " may be the one that masks values."
                    + " Make one @Primary, or declare " + DECLARATION + ".");
        }
        List<String> others = new ArrayList<>(names(ObjectMapper.class));
        others.addAll(names(JacksonModule.class));
        return others.isEmpty()
                ? null
                : ResultJson.refusing("the beans " + others + " may mask values, but no bean is declared as a"
                        + " JsonMapper. Declare " + DECLARATION + " with the same masks.");
    }

    private List<String> jackson2(String type) {
        ClassLoader loader = context.getClassLoader();
        return ClassUtils.isPresent(Jackson2.DATABIND + type, loader)
                ? names(ClassUtils.resolveClassName(Jackson2.DATABIND + type, loader))
                : List.of();
    }

    private boolean isLibraryModule(String bean) {
        Class<?> type = context.getType(bean, false);
        return type != null && LIBRARIES.stream().anyMatch(type.getName()::startsWith);
    }

    private List<String> names(Class<?> type) {
        return List.of(BeanFactoryUtils.beanNamesForTypeIncludingAncestors(context, type, true, false));
    }
}
