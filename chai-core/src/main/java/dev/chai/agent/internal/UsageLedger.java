package dev.chai.agent.internal;

import dev.chai.model.Usage;
import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A run's tokens, by the model that used them. Sub-agents add theirs from other threads. */
final class UsageLedger {

    private final @Nullable UsageLedger parent;
    private final Map<String, Usage> byModel;
    private boolean hasGap;

    UsageLedger(@Nullable UsageLedger parent, Map<String, Usage> byModel, boolean hasGap) {
        this.parent = parent;
        this.byModel = new LinkedHashMap<>(byModel);
        this.hasGap = hasGap;
    }

    /** A reply that reports nothing has still used tokens, which a failed attempt may not have. */
    void add(String model, Usage usage, boolean ofReply) {
        synchronized (this) {
            byModel.merge(model, usage, Usage::plus);
            hasGap |= ofReply && usage.totalTokens() == null;
        }
        if (parent != null) {
            parent.add(model, usage, ofReply);
        }
    }

    synchronized Map<String, Usage> byModel() {
        return new LinkedHashMap<>(byModel);
    }

    /** The sum of what was reported, which is too low if {@link #hasGap}. */
    synchronized Usage reported() {
        return byModel.values().stream().reduce(Usage.UNKNOWN, Usage::plus);
    }

    synchronized boolean hasGap() {
        return hasGap;
    }
}
