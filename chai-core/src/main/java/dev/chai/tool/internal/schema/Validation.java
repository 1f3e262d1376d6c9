package dev.chai.tool.internal.schema;

import java.lang.reflect.Method;
import java.lang.reflect.Type;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.util.ClassUtils;

/** Enforces Jakarta constraints on bound values. Only {@link JakartaValidation} names a type of that library. */
public interface Validation {

    Validation NONE = values -> {};

    boolean AVAILABLE = ClassUtils.isPresent("jakarta.validation.Validator", Validation.class.getClassLoader());

    /** Throws a {@code ToolException} that lists the violations, if there are any. */
    void check(@Nullable Object[] values);

    /**
     * The validation of values whose classes have these properties.
     *
     * @param root the type, or the tool's class, from which the classes were reached
     * @param names where each value lies in the JSON; empty for the root, null for a value that is not from the JSON
     * @param method the method whose arguments the values are, if any
     * @param beans has the application's validator, whose constraints may depend on beans
     */
    static Validation of(
            Type root,
            Map<Class<?>, List<ClassShapeResolver.Property>> properties,
            List<@Nullable String> names,
            @Nullable Method method,
            @Nullable BeanFactory beans) {
        return AVAILABLE ? JakartaValidation.of(root, properties, names, method, beans) : NONE;
    }
}
