package dev.chai.model;

import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/**
 * The efforts, rules, limits and prices of models: those that come with Chai, and the application's own entries. It is
 * immutable, and reads Chai's data when it is first asked.
 */
public final class ModelCatalogue {

    /** What comes with Chai. */
    public static final ModelCatalogue BUILT_IN = new ModelCatalogue(Map.of());

    private record Entry(@Nullable String like, ModelInfo info) {}

    private final Map<String, Entry> own;

    private ModelCatalogue(Map<String, Entry> own) {
        this.own = own;
    }

    /**
     * This catalogue with one more entry.
     *
     * @param name {@code provider:model}, or a model's name alone for every provider
     * @param like the model that the name stands for, as with a deployment's name, or null for the name itself
     * @param info what differs from that model. Each of its nulls keeps what the catalogue says
     */
    public ModelCatalogue with(String name, @Nullable String like, ModelInfo info) {
        Assert.isTrue(
                like == null || CatalogueFile.INSTANCE.knows(like),
                () -> "like is \"" + like + "\", which is no model or family of the catalogue");
        Map<String, Entry> more = new HashMap<>(own);
        more.put(name.toLowerCase(Locale.ROOT), new Entry(like, info));
        return new ModelCatalogue(more);
    }

    /**
     * What is known of a model, or {@link ModelInfo#UNKNOWN}.
     *
     * @param provider the provider's name in the application
     * @param seller who serves the model, such as {@code openrouter}, for its own limits and prices
     */
    public ModelInfo find(String provider, String seller, String model) {
        Entry entry = Stream.of(provider + ":" + model, model)
                .map(name -> name.toLowerCase(Locale.ROOT))
                // Boot drops a colon or a slash from a key that is not in brackets.
                .map(name -> own.getOrDefault(name, own.get(name.replaceAll("[^a-z0-9._-]", ""))))
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
        ModelInfo known = CatalogueFile.INSTANCE.find(seller, entry == null || entry.like == null ? model : entry.like);
        return entry == null ? known : entry.info.orElse(known);
    }
}
