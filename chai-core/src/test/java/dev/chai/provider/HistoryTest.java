package dev.chai.provider;

import static dev.chai.provider.Calls.complete;
import static dev.chai.provider.Calls.request;
import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.model.ChatModel;
import dev.chai.model.Memo;
import dev.chai.model.Message;
import dev.chai.model.ModelOptions;
import dev.chai.model.ModelRequest;
import dev.chai.model.Part;
import dev.chai.test.ReceivedRequest;
import dev.chai.test.Reply;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** The fake server refuses history that its real counterpart would refuse. */
class HistoryTest extends ProviderFixture {

    static Stream<Arguments> everyPair() {
        return everyProtocol().flatMap(from -> everyProtocol().map(to -> Arguments.of(from, to)));
    }

    @ParameterizedTest
    @MethodSource("everyPair")
    void aRunMovesBetweenProvidersAndBack(String from, String to) {
        try (HttpProvider other = HttpProvider.builder("other", Calls.protocol(to))
                .baseUrl(fake.baseUrl())
                .build()) {
            ChatModel first = model(from);
            ChatModel second = other.model("n");
            List<Message> history = new ArrayList<>(List.of(Message.user("Hello")));
            Memo memo = new Memo();
            int step = 0;
            for (ChatModel model : List.of(first, first, second, second, first)) {
                fake.script(Reply.text("Looking")
                        .withReasoning("thought " + model.name())
                        .andToolCall("lookup", "{\"id\":\"" + step + "\"}")
                        .andToolCall("lookup", "{}"));
                ModelOptions thinking = new ModelOptions(null, null, ModelOptions.Reasoning.LOW);
                Message reply = complete(
                                model,
                                request(step % 2 == 0, List.copyOf(history), memo)
                                        .withOptions(thinking))
                        .message();
                assertThat(fake.awaitRequest(step).toolResults()).hasSize(2 * step);
                history.addAll(List.of(reply, Calls.results(reply)));
                step++;
            }
            fake.verify();
            assertThat(fake.awaitRequest(3).body()).doesNotContain("thought p:m");
            assertThat(fake.awaitRequest(4).body()).doesNotContain("thought other:n");
        }
    }

    @ParameterizedTest
    @MethodSource("everyProtocol")
    void anyHistoryIsMadeValidAndEncodesAlikeStepByStep(String protocol) {
        Part.Opaque foreign = new Part.Opaque("elsewhere", "foreign-state");
        String longId = "call|" + "x".repeat(80);
        List<Message> history = List.of(
                Message.assistant("Welcome"),
                Message.user(" "),
                assistant(
                        new Part.Reasoning("foreign-thought", foreign),
                        new Part.Text("", foreign),
                        new Part.ToolCall(longId, "lookup", "{\"id\":", foreign),
                        new Part.ToolCall("same", "functions.lookup", "")),
                tool(new Part.ToolResult("same", "functions.lookup", "second", false)),
                tool(new Part.ToolResult(longId, "lookup", "first", false)),
                Message.assistant("Once more"),
                assistant(new Part.ToolCall("same", "lookup", "[1]"), new Part.ToolCall("", "lookup", "{}")),
                tool(
                        new Part.ToolResult("same", "lookup", "", false),
                        new Part.ToolResult("gone", "lookup", "orphan", false)),
                Message.assistant(""),
                Message.user("Half an emoji: \ud83d"));
        ChatModel model = model(protocol);
        Memo memo = new Memo();
        for (int length = 2; length <= history.size(); length++) {
            List<Message> prefix = history.subList(0, length);
            assertThat((Object) sent(model, request(false, prefix, memo)))
                    .isEqualTo(sent(model, request(false, prefix)));
        }

        ReceivedRequest last = fake.awaitRequest(fake.requestCount() - 1);
        assertThat(last.toolResults())
                .extracting(ReceivedRequest.ToolResult::content)
                .containsExactly("first", "second", "", "{\"error\":\"No result was recorded for this call.\"}");
        assertThat(last.userTexts())
                .containsExactly("(no text)", "(no text)", "Result of tool lookup: orphan", "Half an emoji: ?");
        assertThat(last.body()).contains("invalid_json", "Once more", "Noted.").doesNotContain("foreign-");
    }

    @Test
    void mistralGetsIdsOfNineLettersAndDigits() {
        Message call = assistant(
                new Part.ToolCall("toolu_01", "lookup", "{}"), new Part.ToolCall("c00000000", "lookup", "{}"));

        sent(
                model("openai-chat", "mistral-large"),
                request(false, List.of(Message.user("Hi"), call, Calls.results(call))));

        assertThat(fake.awaitRequest(0).toolResults())
                .extracting(ReceivedRequest.ToolResult::callId)
                .containsExactly("c00000000", "c00000001");
    }

    @Test
    void aForeignToolTurnGetsWhatEachProviderDemands() {
        Message call = assistant(new Part.ToolCall("a", "lookup", "{}"));
        ModelRequest request = request(false, List.of(Message.user("Hi"), call, Calls.results(call)))
                .withOptions(new ModelOptions(null, null, ModelOptions.Reasoning.LOW));

        assertJson(
                sent(model("gemini"), request).at("/contents/1/parts/0/thoughtSignature"),
                "'skip_thought_signature_validator'");
        assertJson(sent(model("openai-chat", "deepseek-reasoner"), request).at("/messages/2/reasoning_content"), "''");
        assertThat(sent(model("anthropic", "claude-haiku-4-5"), request).has("thinking"))
                .isFalse();
    }

    @Test
    void anOpenAiModelThatDoesNotReasonGetsNoReasoningAndNoItemIds() {
        fake.script(Reply.toolCall("lookup", "{}").withReasoning("Hm"));
        Message reply =
                complete(model("openai-responses", "gpt-5"), Calls.hello(false)).message();
        ModelRequest next = request(false, List.of(Message.user("Hi"), reply, Calls.results(reply)));

        assertThat(sent(model("openai-responses", "gpt-5"), next).findValues("encrypted_content"))
                .hasSize(1);
        assertThat(sent(model("openai-responses", "gpt-4.1"), next)
                        .path("input")
                        .toString())
                .doesNotContain("reasoning", "\"id\"");
    }

    @Test
    void behindAGatewayStateStaysWithItsVendor() {
        HttpProvider gateway = provider(builder -> {});
        fake.script(Calls.body(
                200, "{'choices':[{'message':{'content':'a','reasoning_details':[{'type':'t','data':'sealed'}]}}]}"));
        Message reply = complete(gateway.model("anthropic/claude-sonnet-4.5"), Calls.hello(false))
                .message();
        ModelRequest next = request(false, List.of(Message.user("Hi"), reply, Message.user("And?")));

        assertThat(sent(gateway.model("anthropic/claude-sonnet-5"), next).toString())
                .contains("sealed");
        assertThat(sent(gateway.model("google/gemini-3-pro"), next).toString()).doesNotContain("sealed");
    }

    @Test
    void aPartInTheWrongMessageIsRefusedBeforeSending() {
        Message wrong = new Message(Message.Role.USER, List.of(new Part.ToolCall("a", "lookup", "{}")));

        assertThat(Calls.failure(model("openai-chat"), request(false, List.of(wrong))))
                .hasMessage("p:m: A USER message cannot hold a ToolCall part");
        assertThat(fake.requestCount()).isZero();
    }

    private static Message assistant(Part... parts) {
        return new Message(Message.Role.ASSISTANT, List.of(parts));
    }

    private static Message tool(Part... parts) {
        return new Message(Message.Role.TOOL, List.of(parts));
    }
}
