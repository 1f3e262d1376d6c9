package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.chai.agent.Agent;
import dev.chai.agent.AgentError;
import dev.chai.model.ChatModel;
import dev.chai.model.FailureReason;
import dev.chai.model.ModelException;
import dev.chai.tool.Tools;
import org.junit.jupiter.api.Test;
import reactor.core.publisher.Flux;

class InjectedBuilderTest extends ContextTest {

    private static final String YAML =
            "chai.agent: {model: 'fake:m', fallback-models: ['fake:spare'], instructions: Be brief.}";

    record None() {}

    final ChatModel tenants = request -> Flux.error(new ModelException(FailureReason.PROVIDER_ERROR, "Down"));

    @Test
    void aTenantsOwnModelDoesNotFallBackToTheConfiguredOnes() {
        app(YAML).run(context -> {
            Agent agent = context.getBean(Agent.Builder.class).model(tenants).build();

            assertThatThrownBy(() -> agent.generate("A secret"))
                    .isInstanceOf(AgentError.class)
                    .hasMessage("Down");
            assertThat(fake.requestCount()).isZero();
        });
    }

    @Test
    void fallbacksThatAreAskedForStayInEitherOrder() {
        app(YAML).run(context -> {
            Agent.Builder builder = context.getBean(Agent.Builder.class);

            assertThat(builder.fallbackModels(tenants)
                            .model(tenants)
                            .build()
                            .settings()
                            .fallbackModels())
                    .containsExactly("custom");
            assertThat(builder.model(tenants)
                            .fallbackModels(tenants)
                            .build()
                            .settings()
                            .fallbackModels())
                    .containsExactly("custom");
        });
    }

    @Test
    void aSecondAgentGetsNothingOfTheFirst() {
        app(YAML).run(context -> {
            Agent.Builder builder = context.getBean(Agent.Builder.class);
            Agent first = builder.name("first")
                    .model(tenants)
                    .instructions("You refund.")
                    .tools(Tools.of("refund", "", None.class, (none, call) -> "ok"))
                    .build();

            Agent second = builder.build();

            var request = ask(second);
            assertThat(request.toolNames()).isEmpty();
            assertThat(request.instructions()).isEqualTo("Be brief.");
            assertThat(second.name()).isEqualTo("agent");
            assertThat(second.settings().fallbackModels()).containsExactly("fake:spare");
            assertThat(first.settings().tools()).containsExactly("refund");
        });
    }
}
