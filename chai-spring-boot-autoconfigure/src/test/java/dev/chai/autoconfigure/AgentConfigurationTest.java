package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.chai.agent.Agent;
import dev.chai.agent.AgentError;
import dev.chai.agent.AgentSettings;
import dev.chai.agent.RunEvent;
import dev.chai.agent.RunListener;
import dev.chai.model.ChatModel;
import dev.chai.model.FailureReason;
import dev.chai.model.Limit;
import dev.chai.model.Limits;
import dev.chai.model.ModelOptions;
import dev.chai.provider.HttpProvider;
import dev.chai.provider.openai.OpenAiChat;
import dev.chai.resilience.BreakerSettings;
import dev.chai.resilience.RetrySettings;
import dev.chai.test.Reply;
import dev.chai.tool.ToolExecutor;
import dev.chai.trace.TraceQuery;
import dev.chai.trace.TraceRecorder;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.boot.LazyInitializationBeanFactoryPostProcessor;

class AgentConfigurationTest extends ContextTest {

    record Desk(Agent support, @Qualifier("order-desk") Agent other) {}

    @ParameterizedTest
    @ValueSource(strings = {"a: b", "chai.agent.model:", "chai.agents.support.tools: [x]"})
    void startsWithNoAgentWhenNoModelIsSet(String yaml) {
        app(yaml).run(context -> assertThat(context).hasNotFailed().doesNotHaveBean(Agent.class));
    }

    @Test
    void makesOneAgentAndCallsNoModelAtStartUp() {
        app("chai.agent: {model: 'fake:llama3:8b', instructions: Be brief.}").run(context -> {
            assertThat(fake.requestCount()).isZero();
            Agent agent = context.getBean("agent", Agent.class);
            assertThat(agent.settings().limits()).isEqualTo(Limits.DEFAULTS);
            var request = ask(agent);
            assertThat(List.of(request.model(), request.instructions())).containsExactly("llama3:8b", "Be brief.");
        });
    }

    @Test
    void layersEachAgentOverTheDefaults() {
        app("""
                chai:
                  agent:
                    model: fake:big
                    instructions: Default.
                    model-timeout: 20s
                    tool-timeout: 5s
                    idle-timeout:
                    fallback-models: [fake:small]
                    retry: {max-attempts: 5, max-backoff: 3s}
                    breaker: {failures: 2}
                    options: {temperature: 0.5, max-output-tokens: , reasoning: low}
                  agents:
                    support:
                      instructions-file: classpath:support.md
                      fallback-models: []
                      model-timeout: 15s
                      run-timeout: 1m
                      first-token-timeout: 2s
                      idle-timeout: 3s
                      guardrail-timeout: 1s
                      approval-timeout: 1m
                      conversation-window: 3
                      max-steps: 4
                      max-tool-calls: 5
                      max-total-tokens: 6000
                      max-output-attempts: 7
                      max-tool-result-bytes: 8KB
                      parallel-tools: false
                      retry: {initial-backoff: 1s}
                      breaker: {enabled: true, open-duration: 9s}
                      options: {max-output-tokens: 100}
                    order-desk:
                      model: fake:other
                      retry:
                """).withBean(Desk.class).run(context -> {
            Desk desk = context.getBean(Desk.class);
            assertThat(context.getBeansOfType(Agent.class)).containsOnlyKeys("support", "order-desk");
            assertThat(desk.support.settings())
                    .isEqualTo(new AgentSettings(
                            "support",
                            "fake:big",
                            List.of(),
                            List.of(),
                            Limits.UNSET
                                    .with(Limit.MODEL_TIMEOUT, 15_000)
                                    .with(Limit.TOOL_TIMEOUT, 5000)
                                    .with(Limit.RUN_TIMEOUT, 60_000)
                                    .with(Limit.FIRST_TOKEN_TIMEOUT, 2000)
                                    .with(Limit.IDLE_TIMEOUT, 3000)
                                    .with(Limit.GUARDRAIL_TIMEOUT, 1000)
                                    .with(Limit.APPROVAL_TIMEOUT, 60_000)
                                    .with(Limit.CONVERSATION_WINDOW, 3)
                                    .with(Limit.MAX_STEPS, 4)
                                    .with(Limit.MAX_TOOL_CALLS, 5)
                                    .with(Limit.MAX_TOTAL_TOKENS, 6000)
                                    .with(Limit.MAX_OUTPUT_ATTEMPTS, 7)
                                    .with(Limit.MAX_TOOL_RESULT_BYTES, 8192),
                            new ModelOptions(0.5, 100, ModelOptions.Reasoning.LOW),
                            new RetrySettings(5, Duration.ofSeconds(1), Duration.ofSeconds(3)),
                            new BreakerSettings(true, 2, Duration.ofSeconds(9)),
                            false));
            assertThat(ask(desk.support).instructions()).isEqualTo("Aide les clients, écoute.");
            assertThat(ask(desk.other).instructions()).isEqualTo("Default.");
            assertThat(desk.other.settings().fallbackModels()).containsExactly("fake:small");
            assertThat(desk.other.settings().limits().get(Limit.MODEL_TIMEOUT)).isEqualTo(20_000);
        });
    }

    @ParameterizedTest
    @ValueSource(strings = {"{}", ""})
    void makesAnAgentOfAnEmptyEntry(String entry) {
        app("chai.agent.model: fake:m\nchai.agents.support: " + entry)
                .run(context -> assertThat(context.getBeansOfType(Agent.class)).containsOnlyKeys("support"));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"model-timeout: 15s", "model-timeout: 15000", "modelTimeout: PT15S", "model_timeout: '15000'"})
    void takesADurationInAnyForm(String setting) {
        app("chai.agent: {model: 'fake:m', " + setting + "}")
                .run(context ->
                        assertThat(modelTimeout(context.getBean(Agent.class))).isEqualTo(15_000));
    }

    @ParameterizedTest
    @CsvSource({
        "order-desk, CHAI_AGENTS_ORDERDESK_MODELTIMEOUT",
        "order-desk, CHAI_AGENTS_ORDER_DESK_MODEL_TIMEOUT",
        "orderDesk, CHAI_AGENTS_ORDERDESK_MODELTIMEOUT",
        "support, CHAI_AGENTS_SUPPORT_MODEL_TIMEOUT",
        "support, CHAI_AGENT_MODEL_TIMEOUT"
    })
    void letsVariablesOverrideAndIgnoresThoseOfKubernetes(String name, String variable) {
        String address = "tcp://127.0.0.1:80";
        app(
                        "chai.agents." + name + ".max-steps: 3",
                        Map.of(
                                variable,
                                "15s",
                                "CHAI_AGENT_MODEL",
                                "fake:m\n",
                                "CHAI_PORT",
                                address,
                                "CHAI_AGENT_PORT",
                                address,
                                "CHAI_AGENTS_PORT",
                                address,
                                "CHAI_AGENTS_PORT_80_TCP",
                                address,
                                "CHAI_AGENTS_SERVICE_HOST",
                                "127.0.0.1"))
                .run(context -> {
                    assertThat(context.getBeansOfType(Agent.class)).containsOnlyKeys(name);
                    assertThat(modelTimeout(context.getBean(Agent.class))).isEqualTo(15_000);
                });
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            chai.agent.model-timout: 5s              | chai.agent.model-timout is not a property | model-timeout
            chai.agents.a.retry.attempts: 5          | chai.agents.a.retry.attempts is not       | max-attempts
            chai.agnet.model: x                      | chai.agnet.model is not                   | agent, agents
            chai.agent.instructions: [a, b]          | chai.agent.instructions[0] is not         | one value
            chai.agent.model-timeout: soon           | chai.agent.model-timeout has a value      | such as 15s
            chai.agent.model-timeout: 0              | chai.agent.model-timeout must be more than zero | Correct
            chai.agents.a.idle-timeout: -1s          | chai.agents.a.idle-timeout must be more   | Correct
            chai.agents.a.retry.max-attempts: 0      | chai.agents.a.retry.max-attempts must     | Correct
            chai.agent.breaker.open-duration: 0s     | chai.agent.breaker.open-duration must     | Correct
            chai.agent.options.temperature: -1       | chai.agent.options.temperature must       | Correct
            chai.agent.options.reasoning: lots       | chai.agent.options.reasoning has a value  | low, medium
            chai.agent.max-steps: many               | chai.agent.max-steps has a value          | whole number
            chai.agent.max-tool-result-bytes: 5GB    | chai.agent.max-tool-result-bytes must     | 2GB
            chai.agent.retry: 3                      | chai.agent.retry has a value              | not one value
            chai.agent.model: gpt-5                  | chai.agent.model is "gpt-5"               | provider:model
            chai.agent.model: ${MODEL}               | chai.agent.model                          | ${MODEL}, which is not set
            chai.agent.model: opnai:gpt-5            | chai.agent.model names the provider       | chai.providers.opnai.base-url
            chai.agent.fallback-models: [x:y]        | chai.agent.fallback-models names          | [anthropic, fake, google, openai]
            chai.agent.model: bean:mine              | chai.agent.model names the bean "mine"    | ChatModel
            chai.agents.a.tools: [nope]              | chai.agents.a.tools names the tool "nope" | @ChaiTool
            chai: {agent.tools: [], agents.a.max-steps: 1} | chai.agent.tools is set beside      | chai.agents.<name>.tools
            chai: {agent.model: '', agents: {a.model: 'fake:m', b.max-steps: 1}} | "b" has no model | chai.agents.b.model
            chai.agents.a.max-steps: ''              | chai.agents.a has only empty values       | chai.agents.a.tools
            chai.agents.chaiActiveRuns.max-steps: 1  | needs the bean name                       | Rename
            chai.agent.instructions-file: classpath:no.md | chai.agent.instructions-file cannot be read | exists
            chai.agent: {instructions: a, instructions-file: b} | are both set                   | Remove one
            chai.tools.max-threads: 0                | chai.tools.max-threads must               | Correct
            chai.traces.capacity: 0                  | chai.traces.capacity must                 | Correct
            """)
    void namesTheMistakeAndTheFixEvenWhenBeansAreLazy(String yaml, String problem, String fix) {
        app("chai.agent.model: fake:m\n---\n" + yaml)
                .withInitializer(context ->
                        context.addBeanFactoryPostProcessor(new LazyInitializationBeanFactoryPostProcessor()))
                .run(context -> assertReport(context).contains(problem, fix));
    }

    @Test
    void usesTheApplicationsModelListenersAndCustomizers() {
        List<RunEvent> events = new CopyOnWriteArrayList<>();
        try (HttpProvider own = HttpProvider.builder("own", new OpenAiChat())
                .baseUrl(fake.baseUrl())
                .build()) {
            app("chai.agent: {model: 'bean:mine', instructions: From YAML}")
                    .withBean("mine", ChatModel.class, () -> own.model("special"))
                    .withBean(RunListener.class, () -> events::add)
                    .withBean(AgentCustomizer.class, () -> (name, builder) -> builder.instructions("I am " + name))
                    .run(context -> {
                        var request = ask(context.getBean(Agent.class));
                        assertThat(List.of(request.model(), request.instructions()))
                                .containsExactly("special", "I am agent");
                        assertThat(events).first().isInstanceOf(RunEvent.RunStarted.class);
                    });
        }
    }

    @Test
    void yieldsToTheApplicationsBeans() {
        Agent own = Agent.builder().model(request -> null).build();
        app("chai.agent.model: openai:needs-a-key")
                .withBean("own", Agent.class, () -> own)
                .withBean(ToolExecutor.class, () -> new ToolExecutor(3, 4, false))
                .run(context -> {
                    assertThat(context.getBean(Agent.class)).isSameAs(own);
                    assertThat(context.getBean(ToolExecutor.class).stats().maxThreads())
                            .isEqualTo(3);
                });
        app("chai.agents: {a.model: 'fake:m', b.model: 'fake:m'}")
                .withBean("a", Agent.class, () -> own)
                .run(context -> assertThat(context.getBeansOfType(Agent.class))
                        .containsEntry("a", own)
                        .containsKey("b"));
    }

    @Test
    void offersABuilderWithTheDefaultsAndTraces() {
        app("chai: {agent: {model: 'fake:m', model-timeout: 7s}, traces.capacity: 1}")
                .run(context -> {
                    Agent agent =
                            context.getBean(Agent.Builder.class).name("coded").build();
                    ask(agent);
                    ask(agent);
                    assertThat(modelTimeout(agent)).isEqualTo(7000);
                    assertThat(context.getBean(TraceRecorder.class).list(TraceQuery.LATEST))
                            .singleElement()
                            .satisfies(run -> assertThat(run.agent()).isEqualTo("coded"));
                });
    }

    @Test
    void cancelsRunsThatOutlastTheShutdownPeriod() {
        app("{chai.agent.model: 'fake:m', spring.lifecycle.timeout-per-shutdown-phase: 200ms}")
                .run(context -> {
                    fake.script(Reply.hang());
                    Agent agent = context.getBean(Agent.class);
                    var run = agent.generateAsync("hi").toFuture();
                    var request = fake.awaitRequest(0);

                    context.close();

                    request.awaitClientClose();
                    assertThatThrownBy(() -> run.get(20, TimeUnit.SECONDS))
                            .cause()
                            .hasMessageContaining("shutdown");
                    assertThatThrownBy(() -> agent.generate("hi"))
                            .isInstanceOfSatisfying(
                                    AgentError.class,
                                    error -> assertThat(error.reason()).isEqualTo(FailureReason.SHUTTING_DOWN));
                });
    }

    private static long modelTimeout(Agent agent) {
        return agent.settings().limits().get(Limit.MODEL_TIMEOUT);
    }
}
