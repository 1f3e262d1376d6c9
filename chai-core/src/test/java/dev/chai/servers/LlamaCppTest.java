package dev.chai.servers;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.View;
import dev.chai.agent.AgentError;
import dev.chai.agent.RunRequest;
import dev.chai.agent.RunResult;
import dev.chai.model.FailureReason;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** Agents on llama.cpp's server. */
class LlamaCppTest extends ServerContract {

    /** The server learns from the template how the model writes its reasoning and its calls. */
    private static final String TEMPLATE = """
            {%- if tools %}{{ '<|system|>\\n' }}
            {%- for tool in tools %}{{ tool | tojson }}{{ '\\n' }}{% endfor %}<|end|>{% endif %}
            {%- for message in messages %}<|{{ message.role }}|>{{ '\\n' }}
            {%- if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif %}
            {%- if message.content %}{{ message.content }}{% endif %}
            {%- for call in message.tool_calls or [] %}<tool_call>{{ '\\n' }}
            {{- '' }}{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}{{ '\\n' }}</tool_call>
            {%- endfor %}<|end|>
            {%- endfor %}
            {%- if add_generation_prompt %}<|assistant|>{{ '\\n' }}{% endif %}
            """;

    @Override
    Server start(Path folder, boolean endless) throws IOException {
        List<String> command = new ArrayList<>();
        command.add(Server.program("llama-server", "CHAI_LLAMA_SERVER", Boolean.getBoolean("chai.noSkips")));
        command.addAll(List.of("--host", "127.0.0.1", "--port", "0", "--offline", "--no-webui"));
        command.addAll(List.of("--model", "tiny.gguf", "--jinja", "--chat-template", TEMPLATE));
        command.addAll(List.of("--threads", "1", "--parallel", "1", "--device", "none", "--cache-ram", "0"));
        command.addAll(List.of("--ctx-size", "" + CONTEXT, endless ? "--context-shift" : "--no-context-shift"));
        return launch(folder, Map.of(), command);
    }

    @Override
    Pattern slotTaken() {
        return Pattern.compile("processing task");
    }

    @Override
    String endlessCue() {
        return "Count";
    }

    @Override
    List<Api> returningReasoning() {
        return List.of(Api.CHAT);
    }

    @Override
    boolean enforcesSchema(Api api) {
        return api == Api.CHAT;
    }

    @EveryWay
    void refusesAPromptThatDoesNotFit(Api api, View view) {
        AgentError error = failure(view, agent(api), RunRequest.of("Hello " + "x".repeat(CONTEXT)));

        assertThat(error.reason()).isEqualTo(FailureReason.CONTEXT_TOO_LONG);
        assertThat(error.status()).isEqualTo(400);
        assertThat(error).hasMessageContaining("exceeds the available context size");
    }

    @EveryWay
    void reportsAReplyThatFillsTheContextExceptOnResponses(Api api, View view) throws Exception {
        RunRequest request = RunRequest.of("Count " + "x".repeat(CONTEXT - 100));

        if (api == Api.RESPONSES) {
            // The status is "completed", and the server does not say how large its context is.
            RunResult<String> cutOff = run(view, agent(api), request, String.class);
            assertThat(cutOff.text()).startsWith("one two three one");
            assertThat(cutOff.usage().totalTokens()).isEqualTo(CONTEXT);
        } else {
            AgentError error = failure(view, agent(api), request);
            assertThat(error.reason()).isEqualTo(FailureReason.OUTPUT_TRUNCATED);
            assertThat(error.usage().totalTokens()).isEqualTo(CONTEXT);
        }
    }
}
