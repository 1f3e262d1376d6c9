package dev.chai.tool;

import dev.chai.model.ToolSpec;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.beans.factory.BeanFactory;

/**
 * Makes {@link Tool}s of {@link ChaiTool} methods and of functions. A mistake in a declaration is an
 * {@code IllegalArgumentException} that names the method and the fix.
 */
public final class Tools {

    /**
     * The body of a tool made in code.
     *
     * @param <A> the type of its arguments
     */
    @FunctionalInterface
    public interface Handler<A> {

        /** Runs one call, as {@link Tool#call} does, with arguments that are already bound and valid. */
        @Nullable
        Object handle(A arguments, ToolContext context) throws Exception;
    }

    private Tools() {}

    /**
     * The {@link ChaiTool} methods of an object or a proxy, ordered by name.
     *
     * @throws IllegalArgumentException if it has none
     */
    public static List<Tool> from(Object bean) {
        Class<?> type = AopProxyUtils.ultimateTargetClass(bean);
        List<Tool> tools = from(type, bean.getClass(), new Instance(bean), null);
        if (tools.isEmpty()) {
            throw new IllegalArgumentException(
                    type.getName() + " has no tools. Annotate a method with @dev.chai.tool.ChaiTool.");
        }
        return tools;
    }

    /** The {@link ChaiTool} methods of a type, if any. {@code instance} is asked for the object at each call. */
    public static List<Tool> from(Class<?> type, Supplier<Object> instance) {
        return from(type, type, instance, null);
    }

    /**
     * The {@link ChaiTool} methods of a bean, if any. Tools are equal if their methods and their suppliers are.
     *
     * @param type the class that declares them
     * @param proxyType the class of what {@code instance} gives, as far as it is known
     * @param beans if it has a Jakarta {@code ValidatorFactory}, that one checks the arguments
     */
    public static List<Tool> from(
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
            tools.add(naming(method, () -> new MethodTool(method, proxyType, instance, beans)));
        }
        return List.copyOf(tools);
    }

    /** A tool whose arguments are the properties of a class, usually a record. */
    public static <A> Tool of(String name, String description, Class<A> arguments, Handler<A> handler) {
        return of(name, description, arguments, ToolPolicy.DEFAULT, handler);
    }

    /** A tool whose arguments are the properties of a class, with its own timeout, approval or concurrency. */
    public static <A> Tool of(
            String name, String description, Class<A> arguments, ToolPolicy policy, Handler<A> handler) {
        JsonType<A> type = JsonType.of(arguments);
        return new FunctionTool<>(new ToolSpec(name, description, type.schema()), policy, type, handler);
    }

    /** Adds the method's name to a complaint about its declaration. */
    static <T> T naming(ToolMethod method, Supplier<T> step) {
        try {
            return step.get();
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException("@ChaiTool " + method + ": " + e.getMessage(), e);
        }
    }

    /** Models spell "no arguments" in three ways. */
    static String orEmpty(String arguments) {
        return arguments.isBlank() || arguments.equals("null") ? "{}" : arguments;
    }

    private record FunctionTool<A>(ToolSpec spec, ToolPolicy policy, JsonType<A> type, Handler<A> handler)
            implements Tool {

        @Override
        public @Nullable Object call(String arguments, ToolContext context) throws Exception {
            return handler.handle(type.read(orEmpty(arguments)), context);
        }

        @Override
        public void check(String arguments) {
            type.read(orEmpty(arguments));
        }

        @Override
        public String toString() {
            return "Tools.of(\"" + spec.name() + "\")";
        }
    }

    /** Compares by identity, since a bean's own {@code equals} may change or go through its proxy. */
    private record Instance(Object get) implements Supplier<Object> {

        @Override
        @SuppressWarnings("ReferenceEquality")
        public boolean equals(@Nullable Object other) {
            return other instanceof Instance instance && get == instance.get;
        }

        @Override
        public int hashCode() {
            return System.identityHashCode(get);
        }
    }
}
