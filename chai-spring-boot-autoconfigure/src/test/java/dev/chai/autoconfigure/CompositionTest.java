package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.agent.Agent;
import dev.chai.agent.Guardrail;
import dev.chai.agent.Guardrail.Stage;
import dev.chai.agent.Guardrail.Verdict;
import dev.chai.conversation.ConversationStore;
import dev.chai.test.Reply;
import dev.chai.tool.ChaiTool;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.BeanCurrentlyInCreationException;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.context.annotation.Bean;
import org.springframework.core.annotation.Order;

class CompositionTest extends ContextTest {

    static class Refunds {
        @ChaiTool(requiresApproval = true)
        void refund() {}
    }

    static class Rules {
        @Bean
        @Order(2)
        Guardrail second() {
            return Guardrail.of("second", Stage.INPUT, subject -> Verdict.rewrite(subject.text() + " 2"));
        }

        @Bean
        @Order(1)
        Guardrail first() {
            return Guardrail.of("first", Stage.INPUT, subject -> Verdict.rewrite(subject.text() + " 1"));
        }
    }

    static class Judged {
        @Bean
        Guardrail judged(@Qualifier("judge") Agent judge) {
            return Guardrail.of(
                    "judged",
                    Stage.INPUT,
                    subject -> Verdict.rewrite(judge.generate(subject.text()).text()));
        }
    }

    @Test
    void anAgentCallsAnotherFromYaml() {
        app("""
                chai.agent.model: fake:m
                chai.agents:
                  support: {sub-agents: [order-desk]}
                  order-desk: {description: Knows orders., instructions: Be exact.}
                """).run(context -> {
            fake.script(Reply.toolCall("order-desk", "{\"task\":\"Find 42\"}"), Reply.text("Shipped"));

            assertThat(ask(context.getBean("support", Agent.class))
                            .latestToolResults()
                            .get(0)
                            .content())
                    .isEqualTo("Shipped");
            assertThat(fake.awaitRequest(0).body()).contains("Knows orders.");
            assertThat(fake.awaitRequest(1).instructions()).isEqualTo("Be exact.");
        });
    }

    @Test
    void cyclesUnknownAgentsAndChildrenThatPauseFailStartUp() {
        String model = "chai.agent.model: fake:m\n";
        app(model + "chai.agents: {a.sub-agents: [b], b.sub-agents: [c], c.sub-agents: [a]}")
                .run(context -> assertReport(context).contains("a -> b -> c -> a"));
        app(model + "chai.agent.sub-agents: [agent]")
                .run(context -> assertReport(context).contains("agent -> agent"));
        app(model + "chai.agents.a.sub-agents: [nobody]")
                .run(context -> assertReport(context).contains("chai.agents.a.sub-agents", "nobody"));
        app(model + "chai.agents: {a.sub-agents: [b], b.tools: [refund]}")
                .withBean(Refunds.class)
                .withBean(
                        ConversationStore.class,
                        () -> ConversationStore.inMemory(1000, ConversationStore.Settings.DEFAULT))
                .run(context -> assertReport(context).contains("chai.agents.a.sub-agents", "[refund]"));
    }

    @Test
    void everyGuardrailAppliesUnlessAnAgentListsItsOwn() {
        app("chai.agent.model: fake:m\nchai.agents: {all.guardrails: '', one.guardrails: [second], none.guardrails: none}")
                .withUserConfiguration(Rules.class)
                .run(context -> {
                    assertThat(ask(context.getBean("all", Agent.class)).lastUserText())
                            .isEqualTo("hi 1 2");
                    assertThat(ask(context.getBean("one", Agent.class)).lastUserText())
                            .isEqualTo("hi 2");
                    assertThat(ask(context.getBean("none", Agent.class)).lastUserText())
                            .isEqualTo("hi");
                });
    }

    @Test
    void aGuardrailMayAskAnAgentButIsNeverSilentlyLeftOut() {
        String agents = "chai.agent.model: fake:m\nchai.agents.main.tools: []\n";
        app(agents + "chai.agents.judge.guardrails: none")
                .withUserConfiguration(Judged.class)
                .run(context -> {
                    fake.script(Reply.text("judged"));
                    assertThat(ask(context.getBean("main", Agent.class)).lastUserText())
                            .isEqualTo("judged");
                });
        app(agents + "chai.agents.judge.tools: []")
                .withUserConfiguration(Judged.class)
                .run(context -> assertThat(context)
                        .getFailure()
                        .hasRootCauseInstanceOf(BeanCurrentlyInCreationException.class));
    }
}
