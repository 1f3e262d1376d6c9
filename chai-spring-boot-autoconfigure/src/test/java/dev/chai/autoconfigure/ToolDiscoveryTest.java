package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.agent.Agent;
import dev.chai.test.Reply;
import dev.chai.tool.ChaiTool;
import dev.chai.tool.Tool;
import dev.chai.tool.Tools;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.boot.LazyInitializationBeanFactoryPostProcessor;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Lazy;
import org.springframework.context.annotation.Scope;
import org.springframework.context.annotation.ScopedProxyMode;

class ToolDiscoveryTest extends ContextTest {

    private static final String ONE = "chai.agent.model: fake:m";

    record Question(String text) {}

    static class Orders {
        @ChaiTool
        String lookup(String id) {
            return "order " + id;
        }

        @ChaiTool
        String thread() {
            return Thread.currentThread().toString();
        }
    }

    static class Refunds {
        @ChaiTool(requiresApproval = true)
        void refund() {}
    }

    record NeedsAgent(Agent agent) {
        @ChaiTool
        String whoAmI() {
            return agent.name();
        }
    }

    interface Service {}

    record Hidden(Object dependency) implements Service {
        @ChaiTool
        String hidden() {
            return "found";
        }
    }

    static class HiddenBehindInterface {
        @Bean
        Service service() {
            return new Hidden("none");
        }

        @Bean
        Runnable unrelated(Agent agent) {
            return () -> {};
        }
    }

    static class HiddenAndNeedsAgent {
        @Bean
        Service service(Agent agent) {
            return new Hidden(agent);
        }
    }

    static class Late {
        final List<String> created = new ArrayList<>();

        @Bean
        @Lazy
        Hidden lazy() {
            created.add("lazy");
            return new Hidden("none");
        }

        @Bean
        @Scope(value = "prototype", proxyMode = ScopedProxyMode.TARGET_CLASS)
        Orders scoped() {
            created.add("scoped");
            return new Orders();
        }

        @Bean
        @Lazy
        Runnable unrelated() {
            created.add("unrelated");
            return () -> {};
        }
    }

    static class Delegation {
        @Bean
        Tool research(@Qualifier("researcher") Agent researcher) {
            return Tools.of("research", "", Question.class, (question, context) -> researcher.name());
        }

        @Bean
        Tool echo() {
            return Tools.of("echo", "", Question.class, (question, context) -> question.text());
        }
    }

    @Test
    void givesTheOneAgentEveryToolUnlessItListsSome() {
        app(ONE).withBean(Orders.class).run(context -> {
            Agent agent = context.getBean(Agent.class);
            assertThat(ask(agent).toolNames()).containsExactly("lookup", "thread");
            assertThat(call(agent, "lookup", "{\"id\":\"42\"}")).isEqualTo("order 42");
        });
        app(ONE + "\nchai.agent.tools: lookup")
                .withBean(Orders.class)
                .run(context -> assertThat(ask(context.getBean(Agent.class)).toolNames())
                        .containsExactly("lookup"));
    }

    @Test
    void givesANamedAgentOnlyWhatItLists() {
        app(ONE + "\nchai.agents: {none.max-steps: 3, some.tools: [thread], all.tools: '*'}")
                .withBean(Orders.class)
                .run(context -> {
                    assertThat(ask(context.getBean("none", Agent.class)).toolNames())
                            .isEmpty();
                    assertThat(ask(context.getBean("all", Agent.class)).toolNames())
                            .containsExactly("lookup", "thread");
                    assertThat(call(context.getBean("some", Agent.class), "lookup", "{\"id\":\"42\"}"))
                            .contains("error")
                            .doesNotContain("order 42");
                });
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void letsAToolBeanInjectTheAgent(boolean lazy) {
        lazily(lazy)
                .withBean(NeedsAgent.class)
                .run(context -> assertThat(call(context.getBean(Agent.class), "whoAmI", "{}"))
                        .isEqualTo("agent"));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void findsToolsBehindTheInterfaceOfABeanMethod(boolean lazy) {
        lazily(lazy)
                .withUserConfiguration(HiddenBehindInterface.class)
                .run(context -> assertThat(call(context.getBean(Agent.class), "hidden", "{}"))
                        .isEqualTo("found"));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void createsLazyAndScopedBeansOnlyForACall(boolean lazy) {
        lazily(lazy).withUserConfiguration(Late.class).run(context -> {
            List<String> created = context.getBean(Late.class).created;
            Agent agent = context.getBean(Agent.class);
            assertThat(ask(agent).toolNames()).containsExactly("hidden", "lookup", "thread");
            assertThat(created).isEmpty();

            assertThat(call(agent, "hidden", "{}")).isEqualTo("found");
            assertThat(call(agent, "lookup", "{\"id\":\"1\"}")).isEqualTo("order 1");
            assertThat(created).containsExactly("lazy", "scoped");
        });
    }

    static class Warm {
        final String answer;

        Warm(Agent agent) {
            answer = agent.generate("hi").text();
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void letsARunInAConstructorUseATool(boolean lazy) {
        fake.script(Reply.toolCall("lookup", "{\"id\":\"1\"}"), Reply.text("ok"));
        lazily(lazy).withBean(Warm.class).withBean(Orders.class).run(context -> {
            assertThat(context.getBean(Warm.class).answer).isEqualTo("ok");
            assertThat(fake.awaitRequest(1).latestToolResults().get(0).content())
                    .isEqualTo("order 1");
        });
    }

    @Test
    void letsAToolBeanWrapAnotherAgent() {
        app(ONE + "\nchai.agents: {lead.tools: [research], researcher.tools: [echo]}")
                .withUserConfiguration(Delegation.class)
                .run(context -> {
                    String question = "{\"text\":\"why\"}";
                    assertThat(call(context.getBean("lead", Agent.class), "research", question))
                            .isEqualTo("researcher");
                    assertThat(call(context.getBean("researcher", Agent.class), "echo", question))
                            .isEqualTo("why");
                });
    }

    @Test
    void refusesAToolThatCouldNotBeKnownBeforeItsAgent() {
        app(ONE).withUserConfiguration(HiddenAndNeedsAgent.class)
                .run(context -> assertReport(context).contains("\"hidden\"", "return type of its @Bean method"));
    }

    @Test
    void refusesTwoToolsWithOneName() {
        app(ONE).withBean("first", Orders.class)
                .withBean("second", Tool.class, () -> Tools.of("lookup", "", Question.class, (question, context) -> ""))
                .run(context -> assertReport(context).contains("\"first\" and \"second\"", "\"lookup\""));
    }

    @Test
    void refusesAnApprovalToolWithNoStore() {
        app(ONE).withBean(Refunds.class)
                .run(context -> assertReport(context).contains("[refund]", "approval", "chai.store.type"));
    }

    @Test
    void usesVirtualThreadsWhereBootDoes() {
        app(ONE + "\nspring.threads.virtual.enabled: true")
                .withBean(Orders.class)
                .run(context -> assertThat(call(context.getBean(Agent.class), "thread", "{}"))
                        .startsWith(Runtime.version().feature() >= 21 ? "VirtualThread[" : "Thread[")
                        .contains("chai-tool-"));
    }

    private ApplicationContextRunner lazily(boolean lazy) {
        return !lazy
                ? app(ONE)
                : app(ONE + "\nspring.main.lazy-initialization: true")
                        .withInitializer(context ->
                                context.addBeanFactoryPostProcessor(new LazyInitializationBeanFactoryPostProcessor()));
    }
}
