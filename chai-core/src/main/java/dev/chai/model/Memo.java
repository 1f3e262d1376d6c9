package dev.chai.model;

import java.util.IdentityHashMap;
import java.util.function.Supplier;

/** Where a model keeps what it has worked out during a run, such as encoded messages. It is dropped with the run. */
public final class Memo {

    private final IdentityHashMap<Object, Object> values = new IdentityHashMap<>(2);

    /** The value that {@code owner} keeps here, made on first use. An owner always keeps values of one type. */
    @SuppressWarnings("unchecked")
    public synchronized <T> T of(Object owner, Supplier<T> initial) {
        return (T) values.computeIfAbsent(owner, key -> initial.get());
    }
}
