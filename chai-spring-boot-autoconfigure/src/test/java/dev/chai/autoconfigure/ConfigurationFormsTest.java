package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.agent.Agent;
import dev.chai.model.Limit;
import dev.chai.model.ModelOptions;
import dev.chai.test.FakeProvider;
import dev.chai.test.Reply;
import dev.chai.tool.ChaiTool;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.env.PropertiesPropertySourceLoader;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.core.io.ByteArrayResource;

/** One configuration, written in each of the ways in which people write it. */
class ConfigurationFormsTest extends ContextTest {

    private static final String PROPERTIES = """
            chai.agent.model=my-llm:m
            chai.agents.order-desk.model-timeout=15s
            chai.agents.order-desk.max-steps=3
            chai.agents.order-desk.max-tool-result-bytes=8KB
            chai.agents.order-desk.parallel-tools=false
            chai.agents.order-desk.options.reasoning=low
            chai.agents.order-desk.tools[0]=lookup
            chai.agents.order-desk.tools[1]=track
            chai.providers.my-llm.protocol=openai-chat
            chai.providers.my-llm.base-url=${url}
            chai.providers.my-llm.api-key=sk-secret
            """;

    static class Desk {
        @ChaiTool
        void lookup() {}

        @ChaiTool
        void track() {}

        @ChaiTool
        void refund() {}
    }

    @ParameterizedTest
    @ValueSource(strings = {"\n", "\r\n", " \n", "\t\n"})
    void propertiesWithAnyLineEnding(String ending) throws IOException {
        assertClean(properties(PROPERTIES.replace("\n", ending)), "order-desk");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            model-timeout=15s | modelTimeout=15000
            model-timeout=15s | model_timeout : PT15S
            =15s              | =15S
            =low              | =LOW
            =openai-chat      | =OPENAI_CHAT
            base-url=${url}   | baseUrl=${url}/
            api-key=sk-secret | apiKey=${UNSET:sk-secret}
            api-key=sk-secret | api-key=sk-secret\\r\\n
            """)
    void propertiesSpelledAnotherWay(String clean, String typed) throws IOException {
        assertThat(PROPERTIES).contains(clean);
        assertClean(properties(PROPERTIES.replace(clean, typed)), "order-desk");
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "\n", "\r\n"})
    void variablesAlone(String ending) {
        Map<String, Object> variables = new HashMap<>(Map.of(
                "CHAI_AGENT_MODEL", "myllm:m",
                "CHAI_AGENTS_DESK_MODEL_TIMEOUT", "15000",
                "CHAI_AGENTS_DESK_MAXSTEPS", "3",
                "CHAI_AGENTS_DESK_MAX_TOOL_RESULT_BYTES", "8KB",
                "CHAI_AGENTS_DESK_PARALLEL_TOOLS", "false",
                "CHAI_AGENTS_DESK_OPTIONS_REASONING", "low",
                "CHAI_AGENTS_DESK_TOOLS", "lookup, track",
                "CHAI_PROVIDERS_MYLLM_BASE_URL", fake.baseUrl(),
                "CHAI_PROVIDERS_MYLLM_API_KEY", "sk-secret"));
        variables.replaceAll((name, value) -> value + ending);
        assertClean(app("a: b", variables), "desk");
    }

    @ParameterizedTest
    @ValueSource(strings = {"CHAI_PROVIDERS_MYLLM_APIKEY", "CHAI_PROVIDERS_MY_LLM_API_KEY"})
    void camelCaseYamlWithAVariableForADashedProvider(String variable) {
        assertClean(app("""
                chai:
                  agent.model: my-llm:m
                  agents:
                    order-desk:
                      modelTimeout: PT15S
                      maxSteps: "3"
                      maxToolResultBytes: 8192
                      parallelTools: no
                      options: {reasoning: Low}
                      tools: lookup, track
                  providers.my-llm.baseUrl: ${url}
                """, Map.of(variable, "sk-secret")), "order-desk");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            chai.agents.order-desk.model-timeout=${WAIT}        | chai.agents.order-desk.model-timeout | 15s
            chai.agents.order-desk.model-timeout=15 seconds     | chai.agents.order-desk.model-timeout | 15s
            chai.agents.order-desk.model-timeout=15s # a note   | chai.agents.order-desk.model-timeout | 15s
            chai.providers.my-llm.base-url=${LLM_URL}           | chai.providers.my-llm.base-url       | ${LLM_URL}
            chai.providers.my-llm.base-url=                     | chai.providers.my-llm.base-url       | not set
            chai.providers.my-llm.extra-body={"user":"${TEAM}"} | chai.providers.my-llm.extra-body     | ${TEAM}
            """)
    void whatCannotBeReadIsNamed(String line, String property, String hint) throws IOException {
        properties(PROPERTIES + line)
                .withBean(Desk.class)
                .run(context -> assertReport(context).contains(property, hint));
    }

    @ParameterizedTest
    @ValueSource(strings = {"CHAI_AGENTS_ORDER_DESK_TOOLS", "CHAI_AGENTS_ORDER_DESK_MODEL"})
    void aDashedAgentThatOnlyAVariableNamesIsNotReplacedByOneWithEveryTool(String variable) {
        app("chai.agent.model: fake:m", Map.of(variable, "lookup"))
                .withBean(Desk.class)
                .run(context -> assertReport(context).contains(variable, "as one word"));
    }

    @Test
    void aVariableSetsTheToolsOfADashedAgentThatAFileDeclares() {
        app(
                        "chai: {agent.model: 'fake:m', agents.order-desk.max-steps: 3}",
                        Map.of("CHAI_AGENTS_ORDER_DESK_TOOLS", "lookup"))
                .withBean(Desk.class)
                .run(context -> assertThat(
                                ask(context.getBean("order-desk", Agent.class)).toolNames())
                        .containsExactly("lookup"));
    }

    @Test
    void anUnknownSystemPropertyIsIgnored() throws IOException {
        assertClean(properties(PROPERTIES).withSystemProperties("chai.port=80"), "order-desk");
    }

    @Test
    void twoAgentsOfOneVendorKeepTheirOwnUrlKeyTimeoutAndTools() {
        try (FakeProvider other = FakeProvider.start()) {
            app("""
                    chai.agents:
                      a: {model: 'openai:m', model-timeout: 10s, tools: [refund]}
                      b: {model: 'eu:m', model-timeout: 20s, tools: [lookup]}
                    chai.providers:
                      openai: {base-url: '${url}', api-key: key-a}
                      eu: {base-url: '%s', api-key: key-b, protocol: openai-responses}
                    """.formatted(other.baseUrl())).withBean(Desk.class).run(context -> {
                Agent a = context.getBean("a", Agent.class);
                Agent b = context.getBean("b", Agent.class);
                other.script(Reply.toolCall("refund"), Reply.text("ok"));
                b.generate("hi");

                assertThat(ask(a).header("Authorization")).isEqualTo("Bearer key-a");
                assertThat(other.awaitRequest(1).header("Authorization")).isEqualTo("Bearer key-b");
                assertThat(other.awaitRequest(1).latestToolResults().get(0).content())
                        .contains("no tool named");
                assertThat(a.settings().limits().get(Limit.MODEL_TIMEOUT)).isEqualTo(10_000);
                assertThat(b.settings().limits().get(Limit.MODEL_TIMEOUT)).isEqualTo(20_000);
            });
        }
    }

    private ApplicationContextRunner properties(String text) throws IOException {
        var sources = new PropertiesPropertySourceLoader()
                .load("properties", new ByteArrayResource(text.getBytes(StandardCharsets.UTF_8)));
        return app("a: b")
                .withInitializer(
                        context -> sources.forEach(context.getEnvironment().getPropertySources()::addLast));
    }

    private void assertClean(ApplicationContextRunner app, String name) {
        app.withBean(Desk.class).run(context -> {
            assertThat(context).hasNotFailed().getBeanNames(Agent.class).containsExactly(name);
            Agent agent = context.getBean(Agent.class);
            assertThat(agent.settings().limits().toMap())
                    .containsEntry(Limit.MODEL_TIMEOUT, 15_000L)
                    .containsEntry(Limit.MAX_STEPS, 3L)
                    .containsEntry(Limit.MAX_TOOL_RESULT_BYTES, 8192L);
            assertThat(agent.settings().parallelTools()).isFalse();
            assertThat(agent.settings().options().reasoning()).isEqualTo(ModelOptions.Reasoning.LOW);
            var request = ask(agent);
            assertThat(request.model()).isEqualTo("m");
            assertThat(request.path()).isEqualTo("/v1/chat/completions");
            assertThat(request.header("Authorization")).isEqualTo("Bearer sk-secret");
            assertThat(request.toolNames()).containsExactly("lookup", "track");
        });
    }
}
