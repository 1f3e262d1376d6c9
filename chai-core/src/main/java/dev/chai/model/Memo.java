package dev.chai.model;

import java.util.IdentityHashMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Where a model keeps what it has worked out during a run, such as encoded messages. It is dropped with the run. */
public final class Memo {

    private final IdentityHashMap<Object, Object> values = new IdentityHashMap<>(2);
    private final MemoryLimit.@Nullable Account memory;

    /** The memo of a call outside any run. */
    public Memo() {
        this(null);
    }

    public Memo(MemoryLimit.@Nullable Account memory) {
        this.memory = memory;
    }

    /**
     * Counts a reply in progress, at this length so far, toward the run's memory.
     *
     * @throws ModelException {@code OVERLOADED}, if there is no room for it
     */
    public void holdReply(long length) {
        if (memory != null && !memory.tryReply(length)) {
            throw new ModelException(FailureReason.OVERLOADED, memory.refusal("the model's reply"));
        }
    }

    /** The value that {@code owner} keeps here, made on first use. An owner always keeps values of one type. */
    @SuppressWarnings("unchecked")
    public synchronized <T> T of(Object owner, Supplier<T> initial) {
        return (T) values.computeIfAbsent(owner, key -> initial.get());
    }
}
