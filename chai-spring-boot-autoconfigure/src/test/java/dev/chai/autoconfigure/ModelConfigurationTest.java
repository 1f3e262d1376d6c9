package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.agent.Agent;
import dev.chai.autoconfigure.internal.properties.ChaiProperties;
import dev.chai.model.ModelInfo;
import dev.chai.provider.HttpProvider;
import java.math.BigDecimal;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;

class ModelConfigurationTest extends ContextTest {

    @Test
    void optionsReachTheServer() {
        app("""
                chai.agent:
                  model: fake:m
                  options: {top-p: 0.9, stop: ["\\n\\n", "a, b"], seed: 7, extra-body: '{"top_k": 40}'}
                """)
                .run(context -> assertThat(ask(context.getBean(Agent.class)).body())
                        .contains("\"top_p\":0.9", "\"stop\":[\"\\n\\n\",\"a, b\"]", "\"seed\":7", "\"top_k\":40"));
    }

    @Test
    void anExtraBodyIsNotPrintedWithTheProperties() {
        app("chai.agent: {model: 'fake:m', options.extra-body: '{\"user\": \"sk-secret\"}'}")
                .run(context -> assertThat(context.getBean(ChaiProperties.class).toString())
                        .contains("fake:m")
                        .doesNotContain("sk-secret"));
    }

    @ParameterizedTest
    @CsvSource({"prod", "'fake:prod'", "'\"[fake:prod]\"'"})
    void aDeploymentIsTreatedAsTheModelThatItIsLike(String key) {
        app("""
                chai.agent: {model: 'fake:prod', options: {temperature: 0.5, reasoning: none}}
                chai.models:
                  %s: {like: gpt-5}
                """.formatted(key)).run(context -> {
            JsonNode body = ask(context.getBean(Agent.class)).json();

            assertThat(body.path("model").asString()).isEqualTo("prod");
            assertThat(body.path("reasoning_effort").asString()).isEqualTo("minimal");
            assertThat(body.has("temperature")).isFalse();
        });
    }

    @Test
    void anEntryOverridesTheCatalogue() {
        app("""
                chai.agent.model: fake:m
                chai.models:
                  "[gpt-5.6-sol]":
                    efforts: []
                    rules: [no-stop]
                    max-output-tokens: 100
                    price: {input: 0, output: 0.25}
                """)
                .run(context -> assertThat(context.getBean("fakeModelProvider", HttpProvider.class)
                                .model("gpt-5.6-sol")
                                .info())
                        .isEqualTo(new ModelInfo(
                                Set.of(),
                                Set.of(ModelInfo.Rule.NO_STOP),
                                1_050_000,
                                100,
                                List.of(new ModelInfo.Price(0, BigDecimal.ZERO, new BigDecimal("0.25"), null, null)))));
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '"',
            value = {
                "chai.models.prod.like: gtp-5|chai.models.prod.like is",
                "chai.models.prod.price.input: 1|chai.models.prod.price needs both",
                "chai.models.prod.price: {input: -1, output: 1}|zero or more",
                "chai.models.prod.context-window: 0|chai.models.prod.context-window must be",
                "chai.models.prod.rules: [no-such]|no-sampling",
                "chai.models.prod.window: 5|context-window",
                "chai.models: {gpt-5.6: {context-window: 5}}|in brackets",
                "chai.agent.options.top-p: 2|chai.agent.options.top-p must be",
                "chai.agent.options.extra-body: '[1]'|chai.agent.options.extra-body must be",
                "chai.agent.options.extra-body: {top_k: 4}|put JSON in quotes"
            })
    void aMistakeStopsStartUp(String yaml, String report) {
        app("chai.agent.model: fake:m\n" + yaml)
                .run(context -> assertReport(context).contains(report));
    }
}
