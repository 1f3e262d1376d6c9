package dev.chai.tool.internal.schema;

import dev.chai.tool.internal.schema.ClassShapeResolver.Property;
import jakarta.validation.ConstraintViolation;
import jakarta.validation.ElementKind;
import jakarta.validation.NoProviderFoundException;
import jakarta.validation.Path;
import jakarta.validation.TraversableResolver;
import jakarta.validation.ValidationException;
import jakarta.validation.Validator;
import jakarta.validation.ValidatorFactory;
import jakarta.validation.metadata.MethodDescriptor;
import java.lang.annotation.ElementType;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.objenesis.SpringObjenesis;

/** Walks the bound values, so that every constraint in the schema holds, with or without {@code @Valid}. */
record JakartaValidation(
        Validator validator,
        Map<Class<?>, List<Property>> properties,
        List<@Nullable String> names,
        @Nullable Method method,
        @Nullable Object receiver)
        implements Validation {

    /** A factory remembers each class that it has checked. */
    private static final ClassLoaderLocal<Optional<ValidatorFactory>> DEFAULT_FACTORY = new ClassLoaderLocal<>(() -> {
        try {
            return Optional.of(jakarta.validation.Validation.buildDefaultValidatorFactory());
        } catch (NoProviderFoundException e) {
            // Libraries bring in the API alone, for its annotations.
            return Optional.empty();
        }
    });

    static Validation of(
            Type root,
            Map<Class<?>, List<Property>> properties,
            List<@Nullable String> names,
            @Nullable Method method,
            @Nullable BeanFactory beans) {
        ValidatorFactory own = beans == null
                ? null
                : beans.getBeanProvider(ValidatorFactory.class).getIfUnique();
        ValidatorFactory factory = own != null ? own : DEFAULT_FACTORY.of(root).orElse(null);
        if (factory == null) {
            return NONE;
        }
        Validator validator =
                factory.usingContext().traversableResolver(new NoCascade()).getValidator();
        try {
            MethodDescriptor descriptor = method == null
                    ? null
                    : validator
                            .getConstraintsForClass(method.getDeclaringClass())
                            .getConstraintsForMethod(method.getName(), method.getParameterTypes());
            Method checked = descriptor != null && descriptor.hasConstrainedParameters() ? method : null;
            Object receiver = checked == null ? null : blank(checked.getDeclaringClass());
            boolean values = properties.keySet().stream()
                    .anyMatch(type -> validator.getConstraintsForClass(type).isBeanConstrained());
            return checked != null || values
                    ? new JakartaValidation(validator, values ? properties : Map.of(), names, checked, receiver)
                    : NONE;
        } catch (ValidationException e) {
            throw new IllegalArgumentException("its constraints are not valid: " + e.getMessage(), e);
        }
    }

    @Override
    public void check(@Nullable Object[] values) {
        Problems problems = new Problems();
        if (method != null) {
            report(validator.forExecutables().validateParameters(receiver, method, values), List.of(), problems);
        }
        Set<Object> seen = Collections.newSetFromMap(new IdentityHashMap<>());
        for (int i = 0; i < values.length && !properties.isEmpty(); i++) {
            String name = names.get(i);
            if (name != null) {
                walk(name, values[i], seen, problems);
            }
        }
        problems.throwIfAny();
    }

    private void walk(Object step, @Nullable Object value, Set<Object> seen, Problems problems) {
        if (value instanceof Optional<?> optional) {
            walk(step, optional.orElse(null), seen, problems);
            return;
        }
        problems.enter(step);
        if (value instanceof Map<?, ?> map) {
            map.forEach((key, element) -> walk(String.valueOf(key), element, seen, problems));
        } else if (value instanceof Collection<?> || value instanceof Object[]) {
            int index = 0;
            for (Object element : value instanceof Object[] array ? Arrays.asList(array) : (Iterable<?>) value) {
                walk(index++, element, seen, problems);
            }
        } else if (value != null && properties.containsKey(value.getClass()) && seen.add(value)) {
            List<Property> known = properties.get(value.getClass());
            report(validator.validate(value), known, problems);
            for (Property property : known) {
                if (property.accessor() != null) {
                    walk(property.jsonName(), property.accessor().getValue(value), seen, problems);
                }
            }
        }
        problems.leave();
    }

    private void report(Set<ConstraintViolation<Object>> violations, List<Property> known, Problems problems) {
        violations.stream()
                .sorted(Comparator.comparing(violation -> violation.getPropertyPath() + violation.getMessage()))
                .forEach(violation -> problems.add(steps(violation.getPropertyPath(), known), violation.getMessage()));
    }

    private List<Object> steps(Path path, List<Property> known) {
        List<Object> steps = new ArrayList<>();
        for (Path.Node node : path) {
            if (node.getIndex() != null || node.getKey() != null) {
                steps.add(node.getIndex() != null ? node.getIndex() : String.valueOf(node.getKey()));
            }
            if (node.getKind() == ElementKind.PARAMETER) {
                steps.add(Objects.toString(
                        names.get(node.as(Path.ParameterNode.class).getParameterIndex())));
            } else if (node.getKind() == ElementKind.PROPERTY) {
                steps.add(known.stream()
                        .filter(property -> property.javaName().equals(node.getName()))
                        .map(Property::jsonName)
                        .findFirst()
                        .orElse(node.getName()));
            }
        }
        return steps;
    }

    /** An empty receiver. Jakarta reads only its class, and checking arguments must not create a lazy bean. */
    private static Object blank(Class<?> type) {
        if (!Modifier.isAbstract(type.getModifiers())) {
            return new SpringObjenesis().newInstance(type);
        }
        ProxyFactory subclass = new ProxyFactory();
        subclass.setTargetClass(type);
        subclass.setProxyTargetClass(true);
        return subclass.getProxy(type.getClassLoader());
    }

    private static final class NoCascade implements TraversableResolver {

        @Override
        public boolean isReachable(Object bean, Path.Node property, Class<?> root, Path path, ElementType kind) {
            return true;
        }

        @Override
        public boolean isCascadable(Object bean, Path.Node property, Class<?> root, Path path, ElementType kind) {
            return false;
        }
    }
}
