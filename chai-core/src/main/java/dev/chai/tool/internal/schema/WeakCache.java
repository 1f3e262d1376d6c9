package dev.chai.tool.internal.schema;

import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Shares a value for as long as something else holds it. The cache is bounded by keeping no key or value alive. */
public final class WeakCache<V> {

    // A value usually leads back to its key, so weak keys alone would free nothing.
    private final Map<Object, WeakReference<V>> values = new WeakHashMap<>();

    public V get(Object key, Supplier<V> maker) {
        V known = find(key);
        // The maker runs outside the lock, since it may create beans, and so wait for Spring's own lock.
        return known != null ? known : putIfAbsent(key, maker.get());
    }

    private synchronized V putIfAbsent(Object key, V made) {
        V known = find(key);
        if (known != null) {
            return known;
        }
        values.put(key, new WeakReference<>(made));
        return made;
    }

    private synchronized @Nullable V find(Object key) {
        WeakReference<V> reference = values.get(key);
        return reference == null ? null : reference.get();
    }
}
