package dev.chai.trace;

import dev.chai.model.Usage;
import java.util.AbstractMap;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A JSON object kept in one array, since every event makes one and few are ever read. Its map view is read-only. */
final class Fields extends AbstractMap<String, Object> {

    private Object[] namesAndValues = new Object[16];
    private int length;
    private long bytes = 24;

    /** The token counts that are known, or null if there are none. */
    static @Nullable Fields of(Usage usage) {
        return usage.equals(Usage.UNKNOWN)
                ? null
                : new Fields()
                        .with("inputTokens", usage.inputTokens())
                        .with("outputTokens", usage.outputTokens())
                        .with("cacheReadTokens", usage.cacheReadTokens())
                        .with("cacheWriteTokens", usage.cacheWriteTokens())
                        .with("reasoningTokens", usage.reasoningTokens());
    }

    /** An upper estimate of a JSON value's size on the heap. */
    static long sizeOf(@Nullable Object value) {
        long size = 24;
        if (value instanceof String text) {
            size += 24 + 2L * text.length();
        } else if (value instanceof Fields fields) {
            size += fields.bytes + 8L * fields.namesAndValues.length;
        } else if (value instanceof Map<?, ?> map) {
            size += 48L * map.size() + sizeOf(map.values());
        } else if (value instanceof Collection<?> items) {
            for (Object item : items) {
                size += 8 + sizeOf(item);
            }
        }
        return size;
    }

    /** Adds a field unless its value is null. */
    Fields with(String name, @Nullable Object value) {
        if (value != null) {
            if (length == namesAndValues.length) {
                namesAndValues = Arrays.copyOf(namesAndValues, length * 2);
            }
            namesAndValues[length++] = name;
            namesAndValues[length++] = value;
            bytes += value instanceof Number ? 24 : sizeOf(value);
        }
        return this;
    }

    @Override
    public int size() {
        return length / 2;
    }

    @Override
    public Set<Entry<String, Object>> entrySet() {
        Set<Entry<String, Object>> entries = new LinkedHashSet<>();
        for (int i = 0; i < length; i += 2) {
            entries.add(Map.entry((String) namesAndValues[i], namesAndValues[i + 1]));
        }
        return Collections.unmodifiableSet(entries);
    }
}
