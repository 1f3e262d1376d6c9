package dev.chai.autoconfigure;

import dev.chai.tool.internal.results.ResultJson;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactoryUtils;
import org.springframework.context.ApplicationContext;
import org.springframework.util.ClassUtils;
import tools.jackson.databind.JacksonModule;
import tools.jackson.databind.ObjectMapper;
import tools.jackson.databind.json.JsonMapper;

/**
 * Finds the mapper that writes tool results. Where the application's masks may be in another, it gives one that refuses
 * results, so that only agents which would send the model JSON are stopped.
 */
final class ResultMapper {

    private static final String BEAN = "chaiJsonMapper";
    private static final String DECLARATION = "@Bean(defaultCandidate = false) JsonMapper " + BEAN + "(...)";
    private static final String JACKSON_2 = "com.fasterxml.jackson.databind.";

    /** Modules from these packages add types, and hide nothing. */
    private static final List<String> LIBRARIES =
            List.of("com.fasterxml.jackson.datatype.", "com.fasterxml.jackson.module.", "org.springframework.");

    /** @param writer held so that agents which are built and dropped go on sharing its serializers */
    private record Found(@Nullable JsonMapper mapper, ResultJson writer) {}

    private final ApplicationContext context;
    private volatile @Nullable Found found;

    ResultMapper(ApplicationContext context) {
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
        List<String> old = Stream.of(
                        jackson2("ObjectMapper"),
                        jackson2("JsonSerializer"),
                        jackson2("Module").filter(bean -> !isLibraryModule(bean)))
                .flatMap(beans -> beans)
                .toList();
        if (!old.isEmpty()) {
            return ResultJson.refusing("the Jackson 2 beans " + old + " may mask values, but results are written by"
                    + " Jackson 3. Declare " + DECLARATION + " with the same masks, or with none if they have none.");
        }
        JsonMapper unique = context.getBeanProvider(JsonMapper.class).getIfUnique();
        if (unique != null) {
            return unique;
        }
        List<String> mappers = names(JsonMapper.class).toList();
        if (!mappers.isEmpty()) {
            return ResultJson.refusing("any of the JsonMapper beans " + mappers + " may be the one that masks values."
                    + " Make one @Primary, or declare " + DECLARATION + ".");
        }
        List<String> others = Stream.concat(names(ObjectMapper.class), names(JacksonModule.class))
                .toList();
        return others.isEmpty()
                ? null
                : ResultJson.refusing("the beans " + others + " may mask values, but no bean is declared as a"
                        + " JsonMapper. Declare " + DECLARATION + " with the same masks.");
    }

    private Stream<String> jackson2(String type) {
        ClassLoader loader = context.getClassLoader();
        return ClassUtils.isPresent(JACKSON_2 + type, loader)
                ? names(ClassUtils.resolveClassName(JACKSON_2 + type, loader))
                : Stream.empty();
    }

    private boolean isLibraryModule(String bean) {
        Class<?> type = context.getType(bean, false);
        return type != null && LIBRARIES.stream().anyMatch(type.getName()::startsWith);
    }

    private Stream<String> names(Class<?> type) {
        return Arrays.stream(BeanFactoryUtils.beanNamesForTypeIncludingAncestors(context, type, true, false));
    }
}
