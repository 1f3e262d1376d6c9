package dev.chai.servers;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.View;
import dev.chai.agent.AgentError;
import dev.chai.agent.RunRequest;
import dev.chai.agent.RunResult;
import dev.chai.model.FailureReason;
import dev.chai.model.Message;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import tools.jackson.databind.json.JsonMapper;

/** Agents on Ollama. These tests are skipped without it, even with {@code chai.noSkips}. */
class OllamaTest extends ServerContract {

    private static final String TEMPLATE = """
            {{- if .Tools }}<|system|>
            {{ range .Tools }}{{ . }}
            {{ end }}<|end|>{{ end }}
            {{- range .Messages }}<|{{ .Role }}|>
            {{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}
            {{- if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
            {"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
            </tool_call>{{ end }}{{ end }}<|end|>
            {{- end }}<|assistant|>
            """;

    /** Ollama takes a model to think if its template has this part. */
    private static final String THINKING = "{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}";

    /** Ollama ends any reply after this many times its context. */
    private static final int CONTEXTS_IN_A_REPLY = 10;

    @Override
    Server start(Path folder, boolean endless) throws Exception {
        Server server = launch(
                folder,
                Map.of(
                        "OLLAMA_HOST", "127.0.0.1:0",
                        "OLLAMA_NO_CLOUD", "1",
                        "OLLAMA_MODELS", folder.resolve("models").toString(),
                        "OLLAMA_NUM_PARALLEL", "1",
                        "OLLAMA_DEBUG", "1"),
                List.of(Server.program("ollama", "CHAI_OLLAMA", false), "serve"));

        byte[] weights = Files.readAllBytes(folder.resolve("tiny.gguf"));
        String digest = "sha256:"
                + HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(weights));
        post(server, "/api/blobs/" + digest, weights);
        for (String name : List.of(MODEL, THINKING_MODEL)) {
            Map<String, Object> model = Map.of(
                    "model",
                    name,
                    "files",
                    Map.of("tiny.gguf", digest),
                    "template",
                    name.equals(THINKING_MODEL) ? TEMPLATE : TEMPLATE.replace(THINKING, ""),
                    "parameters",
                    Map.of("num_ctx", endless ? 32 * CONTEXT : CONTEXT, "num_thread", 1, "num_gpu", 0),
                    "stream",
                    false);
            post(server, "/api/create", JsonMapper.shared().writeValueAsBytes(model));
        }
        return server;
    }

    private static void post(Server server, String path, byte[] body) throws Exception {
        HttpRequest request = HttpRequest.newBuilder(URI.create(server.url() + path))
                .version(HttpClient.Version.HTTP_1_1)
                .timeout(Server.PATIENCE)
                .POST(HttpRequest.BodyPublishers.ofByteArray(body))
                .build();
        HttpResponse<String> response = HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString());
        assertThat(response.statusCode()).as(response.body()).isBetween(200, 201);
    }

    @Override
    Pattern slotTaken() {
        return Pattern.compile("loading cache slot");
    }

    /**
     * A tool call without end, which Ollama holds back. If any client closes a stream just as Ollama 0.24 has a piece to
     * send, the slot stays taken until the model is unloaded. With text from so fast a model, that is one time in five.
     */
    @Override
    String endlessCue() {
        return "Stall";
    }

    @Override
    List<Api> returningReasoning() {
        return List.of(Api.CHAT, Api.RESPONSES);
    }

    @Override
    boolean enforcesSchema(Api api) {
        return api != Api.MESSAGES;
    }

    @EveryWay
    void silentlyDropsTheStartOfAPromptThatDoesNotFit(Api api, View view) throws Exception {
        String filler = " " + "x".repeat(CONTEXT) + " ";

        RunResult<String> result = run(view, agent(api), RunRequest.of("Hello" + filler), String.class);

        assertThat(result.text()).isEqualTo(NO_CUE);
        assertThat(result.usage().inputTokens()).isEqualTo(CONTEXT);
        assertThat(text(view, agent(api), RunRequest.of(filler + "Hello"))).isEqualTo(GREETING);
    }

    @EveryWay
    void silentlyDropsOldMessagesThatDoNotFit(Api api, View view) throws Exception {
        List<Message> history = List.of(Message.user("Hello"), Message.assistant("x".repeat(CONTEXT)));

        RunResult<String> result = run(view, agent(api), RunRequest.of("Well?").history(history), String.class);

        assertThat(result.text()).isEqualTo(NO_CUE);
        assertThat(result.usage().inputTokens()).isLessThan(40);
    }

    @EveryWay
    void reportsItsOwnOutputLimitExceptOnResponses(Api api, View view) throws Exception {
        RunRequest request = RunRequest.of("Count").options(NO_LIMIT);

        if (api == Api.RESPONSES) {
            // The status is "completed", and the server does not say what its limit is.
            RunResult<String> cutOff = run(view, agent(api), request, String.class);
            assertThat(cutOff.usage().outputTokens()).isEqualTo(CONTEXTS_IN_A_REPLY * CONTEXT);
        } else {
            AgentError error = failure(view, agent(api), request);
            assertThat(error.reason()).isEqualTo(FailureReason.OUTPUT_TRUNCATED);
            assertThat(error.usage().outputTokens()).isEqualTo(CONTEXTS_IN_A_REPLY * CONTEXT);
        }
    }
}
