package dev.chai.autoconfigure.internal.properties;

import dev.chai.model.ModelCatalogue;
import dev.chai.model.ModelInfo;
import dev.chai.model.ModelOptions.Reasoning;
import java.math.BigDecimal;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationPropertiesSource;
import org.springframework.util.Assert;

/**
 * The properties of an entry of {@code chai.models}. Null keeps what the catalogue says.
 *
 * @param like Model of the catalogue that this name stands for, as with the name of a deployment.
 * @param efforts Values of reasoning that the model takes. Empty if it does not reason.
 * @param rules Where the model differs from what its protocol allows. They replace all of the catalogue's.
 * @param contextWindow Most tokens of a request and its reply together.
 * @param maxOutputTokens Most tokens of a reply.
 * @param price Dollars for a million tokens.
 */
@ConfigurationPropertiesSource
public record ModelProperties(
        @Nullable String like,
        @Nullable List<Reasoning> efforts,
        @Nullable List<ModelInfo.Rule> rules,
        @Nullable Integer contextWindow,
        @Nullable Integer maxOutputTokens,
        @Nullable Price price) {

    /**
     * Dollars for a million tokens.
     *
     * @param input Price of input.
     * @param output Price of output.
     * @param cacheRead Price of input that is read from the cache.
     * @param cacheWrite Price of input that is written to the cache.
     */
    record Price(
            @Nullable BigDecimal input,
            @Nullable BigDecimal output,
            @Nullable BigDecimal cacheRead,
            @Nullable BigDecimal cacheWrite) {

        ModelInfo.Price whole() {
            Assert.isTrue(input != null && output != null, "price needs both input and output");
            return new ModelInfo.Price(0, input, output, cacheRead, cacheWrite);
        }
    }

    public static ModelCatalogue catalogue(Map<String, ModelProperties> entries) {
        ModelCatalogue catalogue = ModelCatalogue.BUILT_IN;
        for (Map.Entry<String, ModelProperties> entry : entries.entrySet()) {
            catalogue = entry.getValue().addTo(catalogue, entry.getKey());
        }
        return catalogue;
    }

    private ModelCatalogue addTo(ModelCatalogue catalogue, String name) {
        return PropertyValues.under(
                "chai.models." + name,
                () -> catalogue.with(
                        name,
                        PropertyValues.text(like),
                        new ModelInfo(
                                efforts == null ? null : Set.copyOf(efforts),
                                rules == null ? null : Set.copyOf(rules),
                                contextWindow,
                                maxOutputTokens,
                                price == null ? null : List.of(price.whole()))));
    }
}
