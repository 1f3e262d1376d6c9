package dev.chai.model;

import static dev.chai.model.ModelCatalogue.BUILT_IN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.chai.model.ModelInfo.Price;
import dev.chai.model.ModelOptions.Reasoning;
import java.math.BigDecimal;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ModelCatalogueTest {

    private static ModelInfo find(String model) {
        return BUILT_IN.find("p", "p", model);
    }

    @Test
    void givesEffortsLimitsAndPrices() {
        ModelInfo sol = find("gpt-5.6-sol");

        assertThat(sol.efforts()).contains(Reasoning.NONE, Reasoning.MAX).doesNotContain(Reasoning.MINIMAL);
        assertThat(List.of(sol.contextWindow(), sol.maxOutputTokens())).containsExactly(1_050_000, 128_000);
        assertThat(sol.prices()).extracting(Price::aboveInputTokens).containsExactly(0L, 272_000L);
        assertThat(find("gpt-4o").prices())
                .containsExactly(new Price(0, new BigDecimal("2.5"), BigDecimal.TEN, new BigDecimal("1.25"), null));
    }

    @ParameterizedTest
    @CsvSource({
        "openai/gpt-5,gpt-5",
        "GPT-5-mini-2025-08-07,gpt-5-mini",
        "anthropic/claude-sonnet-4.5,claude-sonnet-4-5",
        "claude-haiku-4-5@20251001,claude-haiku-4-5",
        "models/gemini-2.5-flash,gemini-2.5-flash",
        "gemini-2.0-flash-001,gemini-2.0-flash"
    })
    void anotherSpellingIsTheSameModel(String spelling, String model) {
        assertThat(find(spelling)).isEqualTo(find(model));
        assertThat(find(spelling).prices()).isNotEmpty();
    }

    @ParameterizedTest
    @CsvSource({
        // Clouds, deployments, fine-tunings and local copies.
        "us.anthropic.claude-opus-4-5-20251101-v1:0,claude-opus-4-5",
        "global.openai.gpt-5.4,gpt-5.4",
        "prod-gpt-5-mini-eu,gpt-5-mini",
        "ft:gpt-4.1-2025-04-14:acme::abc,gpt-4.1",
        "mistral-large:latest,mistral-large-latest",
        "gemini-3.1-pro,gemini-3.1-pro-preview",
        "anthropic/claude-sonnet-4,claude-sonnet-4-0",
        // The newest of the family, and not the older model whose name it extends.
        "gpt-5.9,gpt-6.3-astra",
        "gpt-7-luna,gpt-6-luna",
        "gpt-5.6-pro,gpt-5.4-pro",
        "claude-opus-5-9,claude-opus-5-6",
        "claude-mythos-6,claude-fable-5-2",
        "gemini-5-flash,gemini-3.8-flash"
    })
    void aRelativeHasTheRulesButNoPrice(String name, String model) {
        assertThat(find(name)).isEqualTo(find(model).withoutPrices());
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"m", "prod", "marco-o1", "qwen3:8b", "deepseek-r1-distill-llama-70b", "google/gemma-4-31b-it"})
    void nothingIsMadeUpForOtherNames(String name) {
        assertThat(find(name)).isEqualTo(ModelInfo.UNKNOWN);
    }

    @Test
    void anOpenModelHasAPriceOnlyAtASeller() {
        String name = "openai/gpt-oss-120b";

        assertThat(find(name).prices()).isNull();
        assertThat(BUILT_IN.find("p", "groq", name).prices())
                .isNotNull()
                .isNotEqualTo(BUILT_IN.find("p", "openrouter", name).prices());
    }

    @Test
    void anEntryChangesOnlyWhatItSetsAndOnlyForItsProvider() {
        ModelCatalogue own = BUILT_IN.with("azure:prod", "gpt-5", new ModelInfo(null, null, 8000, null, null))
                .with("prod", "gpt-4o", ModelInfo.UNKNOWN);
        ModelInfo gpt5 = find("gpt-5");

        assertThat(own.find("azure", "azure", "prod"))
                .isEqualTo(new ModelInfo(gpt5.efforts(), gpt5.rules(), 8000, gpt5.maxOutputTokens(), gpt5.prices()));
        assertThat(own.find("other", "other", "prod")).isEqualTo(find("gpt-4o"));
        assertThat(find("prod")).isEqualTo(ModelInfo.UNKNOWN);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> BUILT_IN.with("prod", "gtp-5", ModelInfo.UNKNOWN))
                .withMessageContaining("gtp-5");
    }

    @ParameterizedTest
    @CsvSource({
        // Some gateways put the version first.
        "anthropic--claude-4.5-sonnet,claude-sonnet-4-5",
        "heroku-claude-4-5-haiku,claude-haiku-4-5",
        "bedrock/claude-4-opus-20250514,claude-opus-4-20250514",
        // A second deployment of one model.
        "claude-haiku-4-5-2,claude-haiku-4-5",
        "gpt-4.1-2,gpt-4.1"
    })
    void anOlderModelIsNotTakenForAnother(String name, String model) {
        assertThat(find(name)).isEqualTo(find(model).withoutPrices());
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "neural-chat:latest",
                "Qwen3.5-27B-Claude-4.6-Opus-Reasoning-Distilled",
                "hf.co/acme/Qwen3-30B-A3B-Thinking-GPT-5-Codex-Distill-GGUF:Q4_K_M",
                "qwen3-8b-gemini-2.5-flash-distill"
            })
    void aLocalModelIsNotTheHostedOneThatItsNameMentions(String name) {
        assertThat(find(name)).isEqualTo(ModelInfo.UNKNOWN);
    }

    @Test
    void aCopyAtAnotherServerLacksOnlyTheMakersPriceAndSwitch() {
        assertThat(find("deepseek-ai/DeepSeek-V4-Pro"))
                .isEqualTo(find("deepseek-v4-pro").withoutPrices().without(ModelInfo.Rule.THINKING_SWITCH));
    }

    @Test
    void claude35KeepsItsHigherOutputLimit() {
        assertThat(find("us.anthropic.claude-3-5-haiku-20241022-v1:0").maxOutputTokens())
                .isEqualTo(8192);
    }

    @Test
    void aSellersVariantHasThatSellersRules() {
        assertThat(BUILT_IN.find("p", "openrouter", "openai/gpt-5.5:nitro"))
                .isEqualTo(BUILT_IN.find("p", "openrouter", "openai/gpt-5.5").withoutPrices());
    }

    @Test
    void anEntryForAGatewaysNameLeavesTheMakersProviderAlone() {
        ModelCatalogue own = BUILT_IN.with("openai/gpt-5", null, new ModelInfo(null, null, 8000, null, null));

        assertThat(own.find("gateway", "gateway", "openai/gpt-5").contextWindow())
                .isEqualTo(8000);
        assertThat(own.find("openai", "openai", "gpt-5")).isEqualTo(find("gpt-5"));
    }

    @Test
    void anEntryMayBeLikeASellersOwnModel() {
        String sold = "qwen/qwen3.8-27b";

        assertThat(BUILT_IN.with("fast", sold, ModelInfo.UNKNOWN).find("p", "groq", "fast"))
                .isEqualTo(BUILT_IN.find("p", "groq", sold))
                .isNotEqualTo(ModelInfo.UNKNOWN);
    }
}
