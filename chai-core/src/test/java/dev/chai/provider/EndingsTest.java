package dev.chai.provider;

import static dev.chai.provider.Calls.body;
import static dev.chai.provider.Calls.complete;
import static dev.chai.provider.Calls.events;
import static dev.chai.provider.Calls.failure;
import static dev.chai.provider.Calls.hello;
import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.model.ChatModel;
import dev.chai.model.FailureReason;
import dev.chai.model.ModelException;
import dev.chai.model.ModelOptions;
import dev.chai.model.ModelRequest;
import dev.chai.test.Reply;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Each server's words for how a reply ended, or why there was none. */
class EndingsTest extends ProviderFixture {

    @ParameterizedTest
    @CsvSource({
        "gemini, CONTINUATION, OUTPUT_TRUNCATED, false",
        "gemini, SOMETHING_NEW, INVALID_REPLY, false",
        "anthropic, schema_enforcement_failed, PROVIDER_ERROR, true",
        "anthropic, server_timeout, PROVIDER_ERROR, true",
        "anthropic, compaction, INVALID_REPLY, false",
        "openai-chat, max_tokens, OUTPUT_TRUNCATED, false",
        "openai-chat, model_context_window_exceeded, OUTPUT_TRUNCATED, false",
        "openai-chat, sensitive, REFUSED, false",
        "openai-chat, content_filter: RECITATION, REFUSED, false",
        "openai-chat, MALFORMED_FUNCTION_CALL, PROVIDER_ERROR, true",
        "openai-chat, something_new, INVALID_REPLY, false"
    })
    void aReplyThatIsNotKnownToBeWholeFails(String protocol, String finish, FailureReason reason, boolean retryable) {
        fake.script(textAndCall(protocol, finish));

        ModelException failure = failure(model(protocol), hello(false));

        assertThat(failure.reason()).isEqualTo(reason);
        assertThat(failure.retryable()).isEqualTo(retryable);
        assertThat(failure.details().code()).isEqualTo(finish);
        assertThat(failure.details().partialText()).isEqualTo("So far");
    }

    @ParameterizedTest
    @CsvSource({"openai-chat, eos", "openai-chat, STOP", "openai-chat, end_turn", "anthropic, stop_sequence"})
    void otherServersWordsForAWholeReplySucceed(String protocol, String finish) {
        fake.script(textAndCall(protocol, finish));

        assertThat(complete(model(protocol), hello(false)).message().toolCalls())
                .hasSize(1);
    }

    @Test
    void aQuotedNullIsNoFinishAndAnUnspecifiedBlockIsNoRefusal() {
        fake.script(
                events("{'choices':[{'delta':{'content':'Half'},'finish_reason':'null'}]}"),
                body(
                        200,
                        "{'promptFeedback':{'blockReason':'BLOCKED_REASON_UNSPECIFIED'},"
                                + "'candidates':[{'finishReason':'STOP','content':{'parts':[{'text':'Hi'}]}}]}"));

        assertThat(failure(model("openai-chat"), hello(true)).reason()).isEqualTo(FailureReason.CONNECTION_FAILED);
        assertThat(complete(model("gemini"), hello(false)).message().text()).isEqualTo("Hi");
    }

    @ParameterizedTest
    @MethodSource("everyWay")
    void aReplyThatReachesTheLimitIsTruncatedWhateverItIsCalled(String protocol, boolean streamed) {
        ChatModel model = model(protocol);
        ModelRequest limited = hello(streamed).withOptions(new ModelOptions(null, 100, null));
        Reply reply = Reply.text("So far");
        fake.script(reply.withUsage(10, 100, 0, 30), reply.withUsage(10, 99), reply.withUsage(10, 550, 0, 500));

        ModelException failure = failure(model, limited);

        assertThat(failure.reason()).isEqualTo(FailureReason.OUTPUT_TRUNCATED);
        assertThat(failure.details().partialText()).isEqualTo("So far");
        assertThat(complete(model, limited).usage().outputTokens()).isEqualTo(99);
        assertThat(complete(model, limited).usage().outputTokens())
                .as("reasoning that the server does not hold to the limit")
                .isEqualTo(550);
    }

    @ParameterizedTest
    @CsvSource({"max_output_tokens, Raise max-output-tokens", "reasoning_deadline_exceeded, reasoning_deadline_exceeded"
    })
    void anIncompleteResponseNamesItsCause(String cause, String message) {
        fake.script(body(200, "{'status':'incomplete','incomplete_details':{'reason':'" + cause + "'}}"));

        ModelException failure = failure(model("openai-responses"), hello(false));

        assertThat(failure.reason()).isEqualTo(FailureReason.OUTPUT_TRUNCATED);
        assertThat(failure).hasMessageContaining(message);
    }

    @Test
    void theLimitIsTheOneThatWasSent() {
        ChatModel model =
                provider(builder -> builder.extraBody("{\"max_tokens\":200}")).model("m");
        ModelRequest limited = hello(false).withOptions(new ModelOptions(null, 100, null));
        fake.script(Reply.text("Whole").withUsage(10, 150), Reply.text("Half").withUsage(10, 200));

        assertThat(complete(model, limited).message().text()).isEqualTo("Whole");
        assertThat(failure(model, limited).reason()).isEqualTo(FailureReason.OUTPUT_TRUNCATED);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            400 | QUOTA_EXHAUSTED  | {'error':{'type':'invalid_request_error','message':'You have reached your specified API usage limits.'}}
            429 | QUOTA_EXHAUSTED  | {'error':{'type':'rate_limit_error','message':'No','details':{'error_code':'enforced_spend_limit_reached'}}}
            403 | QUOTA_EXHAUSTED  | {'error':{'code':403,'message':'Key limit exceeded (monthly limit)'}}
            429 | QUOTA_EXHAUSTED  | {'error':{'code':'project_spend_limit_exceeded'}}
            429 | QUOTA_EXHAUSTED  | {'error':{'code':'credit_balance_exhausted'}}
            429 | QUOTA_EXHAUSTED  | {'error':{'code':'1308','message':'Usage limit reached for 5 hour'}}
            429 | QUOTA_EXHAUSTED  | {'error':{'type':'FreeUsageLimitError','message':'Rate limit exceeded'}}
            400 | CONTEXT_TOO_LONG | {'message':'too many tokens: the prompt cannot exceed 4081'}
            400 | CONTEXT_TOO_LONG | {'error':{'message':'Token limit exceeded'}}
            400 | CONTEXT_TOO_LONG | {'error':{'type':'request_too_large'}}
            400 | CONTEXT_TOO_LONG | {'error':{'message':'decoded body exceeds 4194304 bytes'}}
            503 | PROVIDER_ERROR   | {'message':'Too many tokens, please wait before trying again'}
            429 | RATE_LIMITED     | {'error':{'code':'rate_limit_exceeded','message':'Too many tokens. Reduce the length of the messages'}}
            403 | AUTHENTICATION   | {'error':{'type':'permission_error','message':'Your key may not use this model'}}
            200 | REFUSED          | {'status':'failed','error':{'code':'cyber_policy','message':'Flagged'}}
            200 | REFUSED          | {'status':'failed','error':{'code':'bio_policy','message':'Flagged'}}
            200 | REFUSED          | {'status':'failed','error':{'code':'image_content_policy_violation'}}
            200 | INVALID_REQUEST  | {'status':'failed','error':{'code':'invalid_image','message':'Not an image'}}
            200 | INVALID_REQUEST  | {'status':'failed','error':{'code':'failed_to_download_image'}}
            200 | INVALID_REQUEST  | {'status':'failed','error':{'code':'invalid_prompt'}}
            200 | PROVIDER_ERROR   | {'status':'failed','error':{'code':'vector_store_timeout'}}
            400 | CONTEXT_TOO_LONG | {'error':'Context size has been exceeded.'}
            400 | CONTEXT_TOO_LONG | {'message':'Input is too long for requested model.'}
            400 | CONTEXT_TOO_LONG | {'error':{'message':'the request exceeds the available context size'}}
            400 | CONTEXT_TOO_LONG | {'error':{'message':'prompt token count of 130000 exceeds the limit of 128000'}}
            400 | CONTEXT_TOO_LONG | {'error':{'message':'Range of input length should be [1, 30720]'}}
            400 | INVALID_REQUEST  | {'error':{'message':'The number of tools exceeds the limit of 128'}}
            """)
    void errorsAreKnownByTheirWording(int status, FailureReason reason, String error) {
        fake.script(body(status, error));

        ModelException failure = failure(model("openai-responses"), hello(false));

        assertThat(failure.reason()).isEqualTo(reason);
        assertThat(failure.retryable())
                .isEqualTo(reason == FailureReason.RATE_LIMITED || reason == FailureReason.PROVIDER_ERROR);
    }

    private static Reply textAndCall(String protocol, String finish) {
        String json = switch (protocol) {
            case "gemini" ->
                "{'candidates':[{'finishReason':'?','content':{'parts':[{'text':'So far'},{'functionCall':{'name':'f'}}]}}]}";
            case "anthropic" ->
                "{'stop_reason':'?','content':[{'type':'text','text':'So far'},{'type':'tool_use','id':'a','name':'f'}]}";
            default ->
                "{'choices':[{'finish_reason':'?','message':{'content':'So far','tool_calls':[{'function':{'name':'f'}}]}}]}";
        };
        return body(200, json.replace("?", finish));
    }
}
