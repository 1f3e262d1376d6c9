package dev.chai.tool.internal.methods;

import com.fasterxml.jackson.annotation.JsonProperty;
import dev.chai.model.ToolSpec;
import dev.chai.tool.ChaiParam;
import dev.chai.tool.Tool;
import dev.chai.tool.ToolContext;
import dev.chai.tool.ToolPolicy;
import dev.chai.tool.internal.results.ResultJson;
import dev.chai.tool.internal.schema.Binder;
import dev.chai.tool.internal.schema.Declaration;
import dev.chai.tool.internal.schema.Json;
import dev.chai.tool.internal.schema.Kotlin;
import dev.chai.tool.internal.schema.SchemaWriter;
import dev.chai.tool.internal.schema.Shape;
import dev.chai.tool.internal.schema.ShapeResolver;
import dev.chai.tool.internal.schema.Validation;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Parameter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.util.ReflectionUtils;
import tools.jackson.databind.JavaType;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.ObjectReader;

/** Calls a {@code @ChaiTool} method. Everything that does not depend on the arguments is worked out once. */
public final class MethodTool implements ResultJson.TypedTool {

    /** A parameter that the model supplies. */
    private record Argument(
            int index,
            String name,
            ObjectReader reader,
            @Nullable Object absent) {}

    /** How to invoke the method on one class of instance. */
    private record Target(Class<?> type, Method method, Kotlin.@Nullable Function withDefaults) {

        static Target of(Class<?> type, Method method) {
            boolean defaults = Arrays.stream(method.getParameters()).anyMatch(Kotlin::hasDefault);
            return new Target(type, method, defaults ? new Kotlin.Function(method) : null);
        }

        @Nullable
        Object invoke(Object bean, @Nullable Object[] values) throws ReflectiveOperationException {
            return withDefaults == null ? method.invoke(bean, values) : withDefaults.call(bean, values);
        }
    }

    private final ToolMethod declared;
    private final Supplier<Object> instance;
    private final List<Argument> arguments = new ArrayList<>();
    private final List<Integer> contextIndexes = new ArrayList<>();
    private final Shape.ObjectOf shape = new Shape.ObjectOf(Json.TREES.constructType(Object.class));
    private final Validation validation;
    private final JavaType resultType;
    private final ToolSpec spec;
    private final ToolPolicy policy;
    private volatile Target target;

    /** The tools of a class, ordered by name. */
    public static List<Tool> allOf(
            Class<?> type, Class<?> proxyType, Supplier<Object> instance, @Nullable BeanFactory beans) {
        List<Tool> tools = new ArrayList<>();
        String previous = null;
        for (ToolMethod method : ToolMethod.find(type, proxyType)) {
            if (method.name().equals(previous)) {
                throw new IllegalArgumentException(
                        "@ChaiTool " + method + ": another method of the class is also named \"" + previous
                                + "\". Give one a different @ChaiTool(name = ...).");
            }
            previous = method.name();
            tools.add(method.namingErrors(() -> new MethodTool(method, proxyType, instance, beans)));
        }
        return List.copyOf(tools);
    }

    private MethodTool(
            ToolMethod declared, Class<?> proxyType, Supplier<Object> instance, @Nullable BeanFactory beans) {
        this.declared = declared;
        this.instance = instance;
        declared.checkSignature();
        resultType = declared.resultType();
        target = Target.of(proxyType, declared.invocable(proxyType));
        policy = declared.policy();

        ShapeResolver shapes = new ShapeResolver(declared.binder());
        List<@Nullable String> names = new ArrayList<>();
        for (int i = 0; i < declared.method().getParameterCount(); i++) {
            names.add(addParameter(i, shapes));
        }
        validation = Validation.of(declared.owner(), shapes.properties(), names, declared.method(), beans);
        spec = new ToolSpec(declared.name(), declared.annotation().description(), SchemaWriter.of(shape));
    }

    /** Returns the name by which the model knows the parameter, if it does. */
    private @Nullable String addParameter(int index, ShapeResolver shapes) {
        List<Parameter> places = declared.declarations().stream()
                .map(method -> method.getParameters()[index])
                .toList();
        Declaration declaration = new Declaration(places);
        JavaType type = declared.resolve(places.get(0).getParameterizedType());
        if (declaration.has("org.springframework.ai.tool.annotation.ToolParam")) {
            throw new IllegalArgumentException("it uses Spring AI's @ToolParam. Use dev.chai.tool.ChaiParam.");
        }
        if (type.getRawClass().getName().equals("org.springframework.ai.chat.model.ToolContext")) {
            throw new IllegalArgumentException("it takes Spring AI's ToolContext. Import dev.chai.tool.ToolContext.");
        }
        if (type.hasRawClass(ToolContext.class)) {
            contextIndexes.add(index);
            return null;
        }
        Stream<String> annotated = Stream.concat(
                declaration.find(ChaiParam.class).map(ChaiParam::name).stream(),
                declaration.find(JsonProperty.class).map(JsonProperty::value).stream());
        Stream<String> compiled =
                places.stream().filter(Parameter::isNamePresent).map(Parameter::getName);
        String name = Stream.concat(annotated, compiled)
                .filter(given -> !given.isEmpty())
                .findFirst()
                .orElseThrow(() -> new IllegalArgumentException("its parameter names were not compiled in. Compile with"
                        + " -parameters (Kotlin: -java-parameters), or give each one a @ChaiParam(name = ...)."));
        if (declaration.hasForJackson("JsonDeserialize") || declaration.hasForJackson("JsonFormat")) {
            throw new IllegalArgumentException("@JsonFormat and @JsonDeserialize do not apply to a parameter such as \""
                    + name + "\". Put the value in a record, and annotate its component.");
        }
        if (shape.fields.put(name, shapes.field(name, type, declaration, true)) != null) {
            throw new IllegalArgumentException("two parameters are named \"" + name + "\". Rename one.");
        }
        Boolean absent = (type.hasRawClass(boolean.class) && !declaration.hasDefault()) ? false : null;
        arguments.add(new Argument(index, name, declared.binder().readerFor(type), absent));
        return name;
    }

    @Override
    public JavaType resultType() {
        return resultType;
    }

    @Override
    public ToolSpec spec() {
        return spec;
    }

    @Override
    public ToolPolicy policy() {
        return policy;
    }

    @Override
    public void check(String json) {
        bind(json, null);
    }

    @Override
    public @Nullable Object call(String json, ToolContext context) throws Exception {
        @Nullable Object[] values = bind(json, context);
        Object bean = instance.get();
        Target known = target;
        if (known.type() != bean.getClass()) {
            // A lazy bean's proxy is first seen here.
            known = Target.of(bean.getClass(), declared.namingErrors(() -> declared.invocable(bean.getClass())));
            target = known;
        }
        try {
            return known.invoke(bean, values);
        } catch (InvocationTargetException e) {
            ReflectionUtils.rethrowException(e.getTargetException());
            throw e;
        }
    }

    private @Nullable Object[] bind(String json, @Nullable ToolContext context) {
        JsonNode tree = Binder.parse(Binder.orEmpty(json), shape);
        @Nullable Object[] values = new Object[arguments.size() + contextIndexes.size()];
        for (Argument argument : arguments) {
            JsonNode value = tree.get(argument.name());
            values[argument.index()] =
                    value == null ? argument.absent() : Binder.bind(argument.reader(), value, List.of(argument.name()));
        }
        for (int index : contextIndexes) {
            values[index] = context;
        }
        validation.check(values);
        return values;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof MethodTool tool
                && instance.equals(tool.instance)
                && declared.method().equals(tool.declared.method());
    }

    @Override
    public int hashCode() {
        return 31 * instance.hashCode() + declared.method().hashCode();
    }

    @Override
    public String toString() {
        return declared.toString();
    }
}
