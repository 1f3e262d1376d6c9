package dev.chai.provider;

import static dev.chai.provider.Calls.body;
import static dev.chai.provider.Calls.events;
import static dev.chai.provider.Calls.failure;
import static dev.chai.provider.Calls.hello;
import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.model.ChatModel;
import dev.chai.model.FailureReason;
import dev.chai.model.ModelEvent;
import dev.chai.model.ModelException;
import dev.chai.test.Reply;
import java.time.Duration;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.util.List;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import reactor.test.StepVerifier;

class FailuresTest extends ProviderFixture {

    private ModelException expect(
            ChatModel model, boolean streamed, Reply reply, FailureReason reason, boolean retryable) {
        fake.script(reply);
        ModelException failure = failure(model, hello(streamed));
        assertThat(List.of(failure.reason(), failure.retryable()))
                .as("%s: %s", reply, failure)
                .containsExactly(reason, retryable);
        return failure;
    }

    @ParameterizedTest
    @MethodSource("everyWay")
    void everyProtocolsFailuresMeanTheSame(String protocol, boolean streamed) {
        ChatModel model = model(protocol);
        expect(model, streamed, Reply.badKey(), FailureReason.AUTHENTICATION, false);
        expect(model, streamed, Reply.outOfCredit(), FailureReason.QUOTA_EXHAUSTED, false);
        expect(model, streamed, Reply.contextTooLong(), FailureReason.CONTEXT_TOO_LONG, false);
        expect(model, streamed, Reply.status(400), FailureReason.INVALID_REQUEST, false);
        for (int status : new int[] {408, 409, 500, 503, 529}) {
            assertThat(expect(model, streamed, Reply.status(status), FailureReason.PROVIDER_ERROR, true)
                            .details()
                            .status())
                    .isEqualTo(status);
        }
        assertThat(expect(model, streamed, Reply.rateLimited(Duration.ofSeconds(2)), FailureReason.RATE_LIMITED, true)
                        .details()
                        .retryAfter())
                .hasSeconds(2);
        assertThat(expect(model, streamed, Reply.status(404), FailureReason.INVALID_REQUEST, false))
                .hasMessageContaining("speaks the protocol " + protocol);
        expect(model, streamed, Reply.text("a", "b").errorAfter(1), FailureReason.PROVIDER_ERROR, true);
        expect(model, streamed, Reply.text("a", "b").cutAfter(1), FailureReason.CONNECTION_FAILED, true);
        expect(model, streamed, Reply.text("a", "b").resetAfter(1), FailureReason.CONNECTION_FAILED, true);
        expect(
                model,
                streamed,
                Reply.toolCall("lookup", "{\"id\":\"1\"}").cutAfter(0),
                FailureReason.CONNECTION_FAILED,
                true);
        expect(model, streamed, Reply.raw(200, "application/json", ""), FailureReason.CONNECTION_FAILED, true);
        expect(
                model,
                streamed,
                Reply.raw(200, "text/html", "<html>Sign in</html>"),
                FailureReason.INVALID_REPLY,
                false);
        expect(model, streamed, body(200, "{'hello':1}"), FailureReason.INVALID_REPLY, false);
        expect(model, streamed, events("[DONE]"), FailureReason.CONNECTION_FAILED, true);
        expect(
                model,
                streamed,
                Reply.raw(502, "text/html", "<html>Bad gateway</html>"),
                FailureReason.PROVIDER_ERROR,
                true);
    }

    @ParameterizedTest
    @MethodSource("everyWay")
    void aCutOffOrRefusedReplyKeepsItsUsageAndText(String protocol, boolean streamed) {
        ChatModel model = model(protocol);

        ModelException cut =
                expect(model, streamed, Reply.text("a", "b").truncated(), FailureReason.OUTPUT_TRUNCATED, false);
        ModelException refused = expect(model, streamed, Reply.refusal("No"), FailureReason.REFUSED, false);

        assertThat(cut).hasMessageContaining("max-output-tokens");
        assertThat(cut.details().partialText()).isEqualTo("ab");
        assertThat(cut.details().usage().totalTokens()).isEqualTo(15);
        assertThat(cut.details().requestId()).isNotEmpty();
        assertThat(refused.details().usage().inputTokens()).isEqualTo(10);
        expect(model, streamed, Reply.toolCall("lookup", "{}").truncated(), FailureReason.OUTPUT_TRUNCATED, false);
    }

    @Test
    void theDeltasBeforeAFailureAreDelivered() {
        fake.script(events("{'choices':[{'delta':{'content':'a'}}]}", "{'error':{'code':429,'message':'Slow down'}}"));

        StepVerifier.create(model("openai-chat").call(hello(true)))
                .expectNext(new ModelEvent.TextDelta("a"))
                .expectErrorMatches(e -> ((ModelException) e).reason() == FailureReason.RATE_LIMITED)
                .verify(Calls.PATIENCE);
    }

    @Test
    void theServersAdviceOnRetryingIsKept() {
        ChatModel model = model("openai-chat");
        Function<Reply, Duration> hint = reply -> expect(model, false, reply, FailureReason.RATE_LIMITED, true)
                .details()
                .retryAfter();
        Reply limited = body(429, "{}");
        String inAnHour = DateTimeFormatter.RFC_1123_DATE_TIME.format(
                ZonedDateTime.now(ZoneOffset.UTC).plusHours(1));

        assertThat(hint.apply(limited.withHeader("retry-after", "1.5"))).hasMillis(1500);
        assertThat(hint.apply(limited.withHeader("retry-after", "1").withHeader("retry-after-ms", "0")))
                .hasSeconds(1);
        assertThat(hint.apply(limited.withHeader("retry-after", inAnHour)))
                .isBetween(Duration.ofMinutes(55), Duration.ofHours(1));
        for (String useless : List.of("0", "-1", "NaN", "soon")) {
            assertThat(hint.apply(limited.withHeader("retry-after", useless))).isNull();
        }
        expect(
                model,
                false,
                Reply.status(500).withHeader("x-should-retry", "false"),
                FailureReason.PROVIDER_ERROR,
                false);
        expect(
                model,
                false,
                Reply.status(400).withHeader("x-should-retry", "true"),
                FailureReason.INVALID_REQUEST,
                true);
    }

    @Test
    void chatFailuresOfCompatibleServers() {
        ChatModel model = model("openai-chat");
        String stop = "{'choices':[{'delta':{'content':'a'},'finish_reason':'%s'}]}";
        expect(model, true, events(stop.replace("%s", "content_filter")), FailureReason.REFUSED, false);
        expect(model, true, events(stop.replace("%s", "model_length")), FailureReason.OUTPUT_TRUNCATED, false);
        expect(model, true, events(stop.replace("%s", "error")), FailureReason.PROVIDER_ERROR, true);
        expect(
                model,
                true,
                events(stop.replace("%s", "stop"), "{'choices':[],'error':{'code':502}}"),
                FailureReason.PROVIDER_ERROR,
                true);
        expect(
                model,
                true,
                Reply.raw(200, "text/event-stream", "event: error\ndata: oops\n\ndata: [DONE]\n\n"),
                FailureReason.PROVIDER_ERROR,
                true);
        expect(
                model,
                true,
                events("{'object':'error','code':400,'message':'The maximum context length is 8'}"),
                FailureReason.CONTEXT_TOO_LONG,
                false);
        expect(
                model,
                false,
                body(400, "{'code':'Client specified an invalid argument','error':'Incorrect API key provided'}"),
                FailureReason.AUTHENTICATION,
                false);
        expect(
                model,
                false,
                body(400, "{'error':{'code':'content_filter','message':'Filtered'}}"),
                FailureReason.REFUSED,
                false);
        expect(
                model,
                false,
                body(402, "{'error':{'message':'Insufficient Balance'}}"),
                FailureReason.QUOTA_EXHAUSTED,
                false);
        expect(model, true, events("not json", "[DONE]"), FailureReason.INVALID_REPLY, false);
        expect(
                model,
                false,
                body(200, "{'choices':[{'message':{'tool_calls':[{'id':'a'}]}}]}"),
                FailureReason.INVALID_REPLY,
                false);
    }

    @Test
    void responsesFailures() {
        ChatModel model = model("openai-responses");
        expect(
                model,
                false,
                body(200, "{'status':'incomplete','incomplete_details':{'reason':'content_filter'}}"),
                FailureReason.REFUSED,
                false);
        expect(model, false, body(200, "{'status':'cancelled'}"), FailureReason.PROVIDER_ERROR, true);
        expect(model, false, body(200, "{'status':'in_progress','output':[]}"), FailureReason.INVALID_REPLY, false);
        expect(
                model,
                true,
                events("{'type':'error','code':'rate_limit_exceeded','message':'Wait'}"),
                FailureReason.RATE_LIMITED,
                true);
        assertThat(expect(
                        model,
                        true,
                        events(
                                "{'type':'response.failed','response':{'error':{'code':'server_error','message':'Oops'}}}"),
                        FailureReason.PROVIDER_ERROR,
                        true))
                .hasMessageEndingWith(": Oops");
    }

    @Test
    void anthropicFailures() {
        ChatModel model = model("anthropic");
        for (String reason : List.of("pause_turn", "model_context_window_exceeded")) {
            Reply reply = body(
                    200,
                    "{'type':'message','content':[{'type':'text','text':'So far'}],'stop_reason':'" + reason + "'}");
            assertThat(expect(model, false, reply, FailureReason.OUTPUT_TRUNCATED, false))
                    .hasMessageNotContaining("Raise max-output-tokens");
            assertThat(expect(model, false, reply, FailureReason.OUTPUT_TRUNCATED, false)
                            .details())
                    .extracting(ModelException.Details::code, ModelException.Details::partialText)
                    .containsExactly(reason, "So far");
        }
        expect(
                model,
                true,
                events("{'type':'message_delta','delta':{'stop_reason':'end_turn'}}"),
                FailureReason.CONNECTION_FAILED,
                true);
        expect(
                model,
                true,
                events("{'type':'error','error':{'type':'invalid_request_error'}}"),
                FailureReason.INVALID_REQUEST,
                false);
        expect(
                model,
                false,
                body(413, "{'error':{'type':'request_too_large'}}"),
                FailureReason.CONTEXT_TOO_LONG,
                false);
    }

    @Test
    void geminiFailures() {
        ChatModel model = model("gemini");
        expect(model, false, body(200, "{'promptFeedback':{'blockReason':'SAFETY'}}"), FailureReason.REFUSED, false);
        expect(
                model,
                true,
                events("{'candidates':[{'finishReason':'MALFORMED_FUNCTION_CALL'}]}"),
                FailureReason.PROVIDER_ERROR,
                true);
        expect(
                model,
                false,
                body(429, "[{'error':{'details':[{'violations':[{'quotaId':'RequestsPerDay'}]}]}}]"),
                FailureReason.QUOTA_EXHAUSTED,
                false);
        String bare = Calls.json(
                "data: {'candidates':[]}\r\n\r\n{\n  'error': {\n    'code': 429,\n    'message': 'Busy'\n  }\n}\n");
        expect(model, true, Reply.raw(200, "text/event-stream", bare), FailureReason.RATE_LIMITED, true);
    }

    @Test
    void aReplyThatStopsShortOfItsCallsOrItsAnswerFails() {
        ChatModel chat = model("openai-chat");
        for (Reply reply : List.of(
                body(200, "{'choices':[{'message':{'content':null},'finish_reason':'tool_calls'}]}"),
                events("{'choices':[{'delta':{'content':'Let me look'},'finish_reason':'function_call'}]}"),
                Reply.text("<think>", "Hm"))) {
            expect(chat, true, reply, FailureReason.PROVIDER_ERROR, true);
        }
        Reply noCall = body(200, "{'type':'message','content':[],'stop_reason':'tool_use'}");
        expect(model("anthropic"), false, noCall, FailureReason.PROVIDER_ERROR, true);
        expect(chat, true, Reply.text("<think>", "Hm").truncated(), FailureReason.OUTPUT_TRUNCATED, false);
    }

    @Test
    void responseHeadersMayTake64Kilobytes() {
        ChatModel model = model("openai-chat");
        fake.script(Reply.text("ok").withHeader("x-big", "a".repeat(60_000)));
        assertThat(Calls.complete(model, hello(false)).message().text()).isEqualTo("ok");

        Reply larger = Reply.text("ok").withHeader("x-big", "a".repeat(66_000));

        assertThat(expect(model, false, larger, FailureReason.INVALID_REPLY, false))
                .hasMessageContaining("65536");
        assertThat(fake.requestCount()).isEqualTo(2);
    }
}
