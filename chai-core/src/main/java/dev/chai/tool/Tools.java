package dev.chai.tool;

import dev.chai.model.ToolSpec;
import dev.chai.tool.internal.methods.MethodTool;
import dev.chai.tool.internal.schema.Binder;
import dev.chai.tool.internal.schema.JsonType;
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
     * @throws IllegalArgumentException if the object has none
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
     * @param type the class that declares the methods
     * @param proxyType the class of what {@code instance} gives, as far as it is known
     * @param beans if the factory has a Jakarta {@code ValidatorFactory}, that validator checks the arguments
     */
    public static List<Tool> from(
            Class<?> type, Class<?> proxyType, Supplier<Object> instance, @Nullable BeanFactory beans) {
        return MethodTool.allOf(type, proxyType, instance, beans);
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

    private record FunctionTool<A>(ToolSpec spec, ToolPolicy policy, JsonType<A> type, Handler<A> handler)
            implements Tool {

        @Override
        public @Nullable Object call(String arguments, ToolContext context) throws Exception {
            return handler.handle(type.read(Binder.orEmpty(arguments)), context);
        }

        @Override
        public void check(String arguments) {
            type.read(Binder.orEmpty(arguments));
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
