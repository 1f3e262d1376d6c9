package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.agent.Agent;
import dev.chai.tool.ChaiTool;
import org.junit.jupiter.api.Test;
import org.springframework.ai.chat.model.ToolContext;
import org.springframework.ai.tool.ToolCallback;
import org.springframework.ai.tool.ToolCallbackProvider;
import org.springframework.ai.tool.annotation.Tool;
import org.springframework.ai.tool.annotation.ToolParam;
import org.springframework.ai.tool.function.FunctionToolCallback;
import org.springframework.ai.tool.method.MethodToolCallbackProvider;
import org.springframework.context.annotation.Bean;

class SpringAiBeansTest extends ContextTest {

    static class Callbacks {
        @Tool(description = "Doubles a number")
        int twice(int number) {
            return 2 * number;
        }

        @Bean
        ToolCallbackProvider methods() {
            return MethodToolCallbackProvider.builder().toolObjects(this).build();
        }

        @Bean
        ToolCallback answer() {
            return FunctionToolCallback.builder("answer", () -> 42).build();
        }

        @Bean
        ToolCallbackProvider again(ToolCallback answer) {
            return ToolCallbackProvider.from(answer);
        }
    }

    static class WrongParam {
        @ChaiTool
        void find(@ToolParam(description = "Id") String id) {}
    }

    static class WrongContext {
        @ChaiTool
        void find(ToolContext context) {}
    }

    @Test
    void callbacksAndProvidersAreTools() {
        app("chai: {agent.model: 'fake:m', agents: {all.tools: '*', one.tools: twice}}")
                .withUserConfiguration(Callbacks.class)
                .run(context -> {
                    Agent all = context.getBean("all", Agent.class);
                    assertThat(ask(all).toolNames()).containsExactly("answer", "twice");
                    assertThat(ask(context.getBean("one", Agent.class)).toolNames())
                            .containsExactly("twice");
                    assertThat(call(all, "twice", "{\"number\":4}")).isEqualTo("8");
                    assertThat(call(all, "answer", "{}")).isEqualTo("42");
                });
    }

    @Test
    void aWrongImportFailsStartUp() {
        app("chai.agent.model: fake:m")
                .withBean(WrongParam.class)
                .run(context -> assertReport(context).contains("find", "Use dev.chai.tool.ChaiParam"));
        app("chai.agent.model: fake:m")
                .withBean(WrongContext.class)
                .run(context -> assertReport(context).contains("find", "Import dev.chai.tool.ToolContext"));
    }
}
