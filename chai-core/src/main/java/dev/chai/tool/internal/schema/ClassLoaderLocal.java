package dev.chai.tool.internal.schema;

import java.lang.reflect.GenericArrayType;
import java.lang.reflect.Member;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.lang.reflect.TypeVariable;
import java.lang.reflect.WildcardType;
import java.util.Objects;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JavaType;

/**
 * One value for each class loader, in place of a static field, for caches that hold the application's classes. Only
 * the loader's own classes hold the value, so a restart that drops the loader frees both.
 */
final class ClassLoaderLocal<V> extends ClassValue<V> {

    private final WeakCache<V> byLoader = new WeakCache<>();
    private final Supplier<V> maker;

    ClassLoaderLocal(Supplier<V> maker) {
        this.maker = maker;
    }

    /** The value of the shortest-lived loader that the type names: for {@code List<Order>}, that of {@code Order}. */
    V of(Type type) {
        // Starting from Chai's own class keeps the JDK's classes from holding Chai's loader.
        return get(youngest(ClassLoaderLocal.class, type));
    }

    @Override
    protected V computeValue(Class<?> type) {
        return byLoader.get(Objects.requireNonNullElse(type.getClassLoader(), ClassLoaderLocal.class), maker);
    }

    private static Class<?> youngest(Class<?> found, @Nullable Type type) {
        if (type instanceof Class<?> plain) {
            return outlives(plain.getClassLoader(), found.getClassLoader()) ? found : plain;
        } else if (type instanceof ParameterizedType generic) {
            Class<?> outer = youngest(youngest(found, generic.getRawType()), generic.getOwnerType());
            return youngestOfAll(outer, generic.getActualTypeArguments());
        } else if (type instanceof GenericArrayType array) {
            return youngest(found, array.getGenericComponentType());
        } else if (type instanceof WildcardType wildcard) {
            return youngestOfAll(youngestOfAll(found, wildcard.getUpperBounds()), wildcard.getLowerBounds());
        } else if (type instanceof TypeVariable<?> variable) {
            Object owner = variable.getGenericDeclaration();
            return youngest(found, owner instanceof Member member ? member.getDeclaringClass() : (Class<?>) owner);
        } else if (type instanceof JavaType resolved) {
            Type[] arguments = resolved.getBindings().getTypeParameters().toArray(Type[]::new);
            return youngestOfAll(youngest(found, resolved.getRawClass()), arguments);
        }
        return found;
    }

    private static Class<?> youngestOfAll(Class<?> found, Type[] types) {
        Class<?> youngest = found;
        for (Type type : types) {
            youngest = youngest(youngest, type);
        }
        return youngest;
    }

    private static boolean outlives(@Nullable ClassLoader loader, @Nullable ClassLoader other) {
        for (ClassLoader ancestor = other; ancestor != null; ancestor = ancestor.getParent()) {
            if (ancestor.equals(loader)) {
                return true;
            }
        }
        return loader == null;
    }
}
