package dev.chai.test;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.chai.test.ReceivedRequest.ToolResult;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import tools.jackson.databind.JsonNode;

class ProtocolsTest {

    private static final Reply CALLS =
            Reply.toolCall("f", "{\"n\":1.10}").andToolCall("f", "{}").withReasoning("Let me ", "see");

    @AutoClose
    private final FakeProvider fake = FakeProvider.start();

    private final Client client = new Client(fake);

    private JsonNode ask(Wire wire, Reply reply) throws Exception {
        fake.script(reply);
        return Client.json(wire.post(client, false).body());
    }

    @ParameterizedTest
    @EnumSource
    void readsAToolConversationTheSameWay(Wire wire) throws Exception {
        JsonNode calls = ask(wire, CALLS);
        fake.script(Reply.text("Done"), Reply.text("Welcome"));
        wire.post(client, true, wire.echo(calls), wire.results(calls));
        wire.post(client, false, wire.echo(calls), wire.results(calls), wire.user("Thanks"));
        fake.verify();

        ReceivedRequest second = fake.awaitRequest(1);
        assertThat(second.protocol()).endsWith(wire.name().toLowerCase(Locale.ROOT));
        assertThat(second.model()).isEqualTo("m");
        assertThat(second.streamed()).isTrue();
        assertThat(second.instructions()).isEqualTo("Be brief");
        assertThat(second.toolNames()).containsExactly("f");
        assertThat(second.latestToolResults())
                .extracting(ToolResult::name, ToolResult::content)
                .containsExactly(tuple("f", "r0"), tuple("f", "r1"));
        ReceivedRequest third = fake.awaitRequest(2);
        assertThat(third.userTexts()).containsExactly("Hi", "Thanks");
        assertThat(third.toolResults()).isEqualTo(second.latestToolResults());
        assertThat(third.latestToolResults()).isEmpty();
    }

    @ParameterizedTest
    @EnumSource
    void refusesUnpairedCallsAndResultsWithoutUsingAReply(Wire wire) throws Exception {
        JsonNode calls = ask(wire, CALLS);
        String echo = wire.echo(calls);
        String results = wire.results(calls);
        fake.script(Reply.text("Kept"));

        for (List<String> history : List.of(
                List.of(echo),
                List.of(results),
                List.of(echo, wire.user("Well?"), results),
                List.of(echo, results, results))) {
            HttpResponse<String> response = wire.post(client, false, history.toArray(String[]::new));
            assertThat(response.statusCode()).as("%s", history).isEqualTo(400);
            assertThat(Client.json(response.body()).at("/error/message").stringValue())
                    .contains("result");
        }
        assertThat(wire.post(client, false, echo, results).body()).contains("Kept");
    }

    @ParameterizedTest
    @CsvSource({"RESPONSES, encrypted_content", "ANTHROPIC, signature", "GEMINI, thoughtSignature"})
    void takesBackOnlyItsOwnSignatures(Wire wire, String field) throws Exception {
        JsonNode calls = ask(wire, CALLS);
        String signature = calls.findValue(field).stringValue();
        String altered = wire.echo(calls).replace(signature, "AAAA" + signature.substring(4));
        assertThat(wire.post(client, false, altered, wire.results(calls)).body())
                .contains("foreign");

        try (FakeProvider other = FakeProvider.start()) {
            Client otherClient = new Client(other);
            assertThat(wire.post(otherClient, false, wire.echo(calls), wire.results(calls))
                            .body())
                    .contains("foreign");

            other.script(Reply.raw(200, "application/json", calls.toString()), Reply.text("Replayed"));
            wire.post(otherClient, false);
            assertThat(wire.post(otherClient, false, wire.echo(calls), wire.results(calls))
                            .body())
                    .contains("Replayed");
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            RESPONSES | \\{"id":"rs_.*?}].*?},      | required 'reasoning' item
            ANTHROPIC | \\{"type":"thinking".*?},   | was left out
            GEMINI    | ,"thoughtSignature":".*?"   | missing a thought_signature
            """)
    void missesReasoningOnlyInTheCurrentTurn(Wire wire, String reasoning, String complaint) throws Exception {
        JsonNode calls = ask(wire, CALLS);
        String dropped = wire.echo(calls).replaceFirst(reasoning, "");
        fake.script(Reply.text("Fine"));

        assertThat(wire.post(client, false, dropped, wire.results(calls)).body())
                .contains(complaint);
        assertThat(wire.post(client, false, dropped, wire.results(calls), wire.user("Next"))
                        .body())
                .contains("Fine");
    }

    @ParameterizedTest
    @CsvSource({
        "CHAT, /choices/0/delta/content, /choices/0/delta/tool_calls/0/function/arguments",
        "ANTHROPIC, /delta/text, /delta/partial_json"
    })
    void streamsTextAndArgumentsInPieces(Wire wire, String text, String arguments) throws Exception {
        fake.script(Reply.text("a\n", "b").andToolCall("f", "[\"\uD83D\uDE00\"]"));
        List<JsonNode> events = Client.events(wire.post(client, true).body());

        assertThat(events.stream().map(e -> e.at(text).asString("")).filter(s -> !s.isEmpty()))
                .containsExactly("a\n", "b");
        assertThat(events.stream().map(e -> e.at(arguments).asString("")).filter(s -> !s.isEmpty()))
                .containsExactly("[\"", "\uD83D\uDE00\"]");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            CHAT      | "prompt_tokens":100          | "completion_tokens":20     | "length"            | "refusal":"No"
            RESPONSES | "input_tokens":100           | "output_tokens":20         | "max_output_tokens" | "refusal":"No"
            ANTHROPIC | "input_tokens":70            | "output_tokens":20         | "max_tokens"        | "stop_reason":"refusal"
            GEMINI    | "promptTokenCount":100       | "candidatesTokenCount":12  | "MAX_TOKENS"        | "SAFETY"
            """)
    void countsAndFinishesAsTheProviderDoes(Wire wire, String input, String output, String truncated, String refused)
            throws Exception {
        for (boolean stream : List.of(false, true)) {
            fake.script(
                    Reply.text("a").withUsage(100, 20, 30, 8).truncated(),
                    Reply.refusal("No").withoutUsage());

            assertThat(wire.post(client, stream).body()).contains(input, output, truncated);
            assertThat(wire.post(client, stream).body()).contains(refused).doesNotContainIgnoringCase("token");
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            CHAT      | rate_limit_exceeded | 429 | insufficient_quota | 401 | context_length_exceeded
            RESPONSES | rate_limit_exceeded | 429 | insufficient_quota | 401 | context_length_exceeded
            ANTHROPIC | rate_limit_error    | 400 | credit balance     | 401 | prompt is too long
            GEMINI    | "retryDelay":"1.5s" | 429 | PerDay             | 400 | exceeds the maximum number of tokens
            """)
    void wordsErrorsAsTheProviderDoes(
            Wire wire, String limit, int creditStatus, String credit, int keyStatus, String tooLong) throws Exception {
        fake.script(
                Reply.rateLimited(Duration.ofMillis(1500)),
                Reply.outOfCredit(),
                Reply.badKey(),
                Reply.contextTooLong());

        HttpResponse<String> limited = expect(wire, 429, limit);
        assertThat(limited.headers().firstValue("retry-after").orElse("none"))
                .isEqualTo(wire == Wire.GEMINI ? "none" : "2");
        expect(wire, creditStatus, credit);
        expect(wire, keyStatus, ": sk-test");
        expect(wire, 400, tooLong);
    }

    private HttpResponse<String> expect(Wire wire, int status, String text) throws Exception {
        HttpResponse<String> response = wire.post(client, true);
        assertThat(response.statusCode()).isEqualTo(status);
        assertThat(response.body()).contains(text);
        return response;
    }
}
