package dev.chai.agent;

import static dev.chai.Rig.failure;
import static dev.chai.Rig.get;
import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.Gate;
import dev.chai.Rig;
import dev.chai.View;
import dev.chai.Wire;
import dev.chai.model.FailureReason;
import dev.chai.model.Message;
import dev.chai.resilience.RetrySettings;
import dev.chai.test.ReceivedRequest;
import dev.chai.test.Reply;
import dev.chai.tool.ChaiTool;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** What holds on every protocol, through every view; {@code STREAM} is streamed and the others are plain. */
@ParameterizedClass(name = "{0} {1}")
@MethodSource("protocolsAndViews")
class ProtocolContractTest {

    private static final Duration DRIP = Duration.ofMillis(2);

    @AutoClose
    final Rig rig = new Rig();

    @Parameter(0)
    Wire wire;

    @Parameter(1)
    View view;

    static Stream<Arguments> protocolsAndViews() {
        return Stream.of(Wire.values()).flatMap(wire -> Stream.of(View.values()).map(view -> Arguments.of(wire, view)));
    }

    record Order(String id, String status) {}

    static class Orders {
        @ChaiTool(description = "Look up an order")
        Order lookupOrder(String id) {
            return new Order(id, "shipped");
        }
    }

    @Test
    void answers() throws Exception {
        rig.fake.script(Reply.text("Héllo ", "\"wörld\" 🙂\n").withUsage(7, 3));

        RunResult<String> result =
                get(view.start(rig.agent(wire).instructions("Be brief.").build(), "Hi ☕"));

        assertThat(result.text()).isEqualTo("Héllo \"wörld\" 🙂\n").isEqualTo(result.output());
        assertThat(result.status()).isEqualTo(RunResult.Status.COMPLETED);
        assertThat(result.usage().totalTokens()).isEqualTo(10);
        ReceivedRequest seen = rig.fake.awaitRequest(0);
        assertThat(seen.instructions()).isEqualTo("Be brief.");
        assertThat(seen.userTexts()).containsExactly("Hi ☕");
        assertThat(seen.streamed()).isEqualTo(view == View.STREAM);
    }

    @Test
    void runsToolsAndReturnsReasoningToItsProvider() throws Exception {
        rig.fake.script(
                Reply.text("Let me look.")
                        .andToolCall("lookupOrder", "{\"id\":\"1\"}")
                        .andToolCall("lookupOrder", "{\"id\":\"2\"}")
                        .withReasoning("Two ", "orders.")
                        .withUsage(10, 5),
                Reply.text("Both shipped.").withUsage(20, 2));

        RunResult<String> result =
                get(view.start(rig.agent(wire).tools(new Orders()).build(), "Where are they?"));

        assertThat(result.text()).isEqualTo("Both shipped.");
        assertThat(rig.results(1))
                .containsExactly("{\"id\":\"1\",\"status\":\"shipped\"}", "{\"id\":\"2\",\"status\":\"shipped\"}");
        assertThat(result.usage().inputTokens()).isEqualTo(30);
        assertThat(result.usage().outputTokens()).isEqualTo(7);
        assertThat(result.messages())
                .extracting(Message::role)
                .containsExactly(Message.Role.USER, Message.Role.ASSISTANT, Message.Role.TOOL, Message.Role.ASSISTANT);
        assertThat(result.messages().get(1).text()).isEqualTo("Let me look.");
        rig.fake.verify();
    }

    static Map<String, Reply> hangs() {
        return Map.of(
                "silent server", Reply.hang(),
                "dripping reply", Reply.text("drip").dripForever(DRIP),
                "stalled reply", Reply.text("a", "b", "c").stallAfter(1),
                "only keep-alives", Reply.text("a", "b", "c").pingAfter(1, DRIP),
                "stalled error body", Reply.status(500).stallAfter(0),
                "dripping error body", Reply.status(500).dripForever(DRIP));
    }

    static Stream<String> hangNames() {
        return hangs().keySet().stream().sorted();
    }

    @ParameterizedTest
    @MethodSource("hangNames")
    void modelTimeoutClosesTheConnection(String hang) {
        rig.fake.script(hangs().get(hang));
        var run = view.start(rig.agent(wire).modelTimeout(Duration.ofSeconds(5)).build(), "Hi");
        ReceivedRequest seen = rig.fake.awaitRequest(0);

        rig.pass(4999);
        assertThat(run).isNotDone();
        assertThat(seen.clientClosed()).isFalse();
        rig.pass(1);

        AgentError error = failure(run);
        assertThat(error.reason()).isEqualTo(FailureReason.MODEL_TIMEOUT);
        assertThat(error).hasMessageStartingWith("Model call timed out after 5000ms");
        seen.awaitClientClose();
        assertThat(rig.traced(error.runId()))
                .containsExactly("run_started", "model_started", "model_failed", "run_failed");
        assertThat(rig.fake.requestCount()).isEqualTo(1);
    }

    @Test
    void toolTimeoutInterruptsTheToolAndTheRunGoesOn() throws Exception {
        Gate slow = Gate.obedient("slowTask");
        rig.fake.script(Reply.toolCall("slowTask", "{}"), Reply.text("That took too long."));
        var run = view.start(
                rig.agent(wire).tools(slow).toolTimeout(Duration.ofSeconds(5)).build(), "Go");
        Gate.Call call = slow.awaitCall(0);

        rig.pass(5000);

        RunResult<String> result = get(run);
        call.awaitInterrupt();
        assertThat(result.text()).isEqualTo("That took too long.");
        assertThat(rig.results(1)).containsExactly("{\"error\":\"Tool \\\"slowTask\\\" timed out after 5000ms.\"}");
        Rig.await(() -> rig.executor.stats().busyThreads() == 0);
        assertThat(rig.traced(result.runId()))
                .containsExactly(
                        "run_started",
                        "model_started",
                        "model_completed",
                        "tool_started",
                        "tool_timed_out",
                        "model_started",
                        "model_completed",
                        "run_completed");
    }

    @Test
    void cancelClosesTheConnection() {
        Agent agent = rig.agent(wire).build();
        List<Reply> replies = List.of(Reply.hang(), Reply.text("drip").dripForever(DRIP));
        for (int i = 0; i < replies.size(); i++) {
            rig.fake.script(replies.get(i));
            var run = view.start(agent, "Hi");
            ReceivedRequest seen = rig.fake.awaitRequest(i);

            run.cancel(true);

            seen.awaitClientClose();
            String runId = rig.awaitEvent(RunEvent.RunCancelled.class, i).runId();
            assertThat(rig.traced(runId)).containsExactly("run_started", "model_started", "run_cancelled");
        }
        assertThat(rig.activeRuns.count()).isZero();
    }

    @Test
    void anAnswerThatIsNotWholeIsAnError() {
        Agent agent =
                rig.agent(wire).tools(new Orders()).retry(RetrySettings.OFF).build();
        rig.fake.script(
                Reply.text("Once ", "upon").truncated().withUsage(4, 2),
                Reply.refusal("No."),
                Reply.text("a", "b", "c").cutAfter(2),
                Reply.toolCall("lookupOrder", "{\"id\":\"1\"}").cutAfter(1));

        AgentError truncated = failure(view.start(agent, "1"));
        assertThat(truncated.reason()).isEqualTo(FailureReason.OUTPUT_TRUNCATED);
        assertThat(truncated.partialText()).isEqualTo("Once upon");
        assertThat(truncated.usage().totalTokens()).isEqualTo(6);
        assertThat(truncated).hasMessageContaining("max-output-tokens");
        assertThat(failure(view.start(agent, "2")).reason()).isEqualTo(FailureReason.REFUSED);
        assertThat(failure(view.start(agent, "3")).reason()).isEqualTo(FailureReason.CONNECTION_FAILED);
        assertThat(failure(view.start(agent, "4")).reason()).isEqualTo(FailureReason.CONNECTION_FAILED);
        assertThat(rig.events(RunEvent.ToolStarted.class)).isEmpty();
    }

    @Test
    void errorsThatWaitingCannotMendTakeOneRequestEach() {
        Agent agent = rig.agent(wire).build();
        rig.fake.script(Reply.status(400, "Bad field"), Reply.badKey(), Reply.outOfCredit(), Reply.contextTooLong());

        AgentError invalid = failure(view.start(agent, "1"));
        AgentError badKey = failure(view.start(agent, "2"));

        assertThat(invalid.reason()).isEqualTo(FailureReason.INVALID_REQUEST);
        assertThat(invalid.status()).isEqualTo(400);
        assertThat(invalid).hasMessageContaining("Bad field");
        assertThat(badKey.reason()).isEqualTo(FailureReason.AUTHENTICATION);
        assertThat(badKey).hasMessageNotContaining(Wire.KEY);
        assertThat(failure(view.start(agent, "3")).reason()).isEqualTo(FailureReason.QUOTA_EXHAUSTED);
        assertThat(failure(view.start(agent, "4")).reason()).isEqualTo(FailureReason.CONTEXT_TOO_LONG);
        assertThat(rig.fake.requestCount()).isEqualTo(4);
    }

    @Test
    void waitsAsLongAsARateLimitAsks() throws Exception {
        rig.fake.script(Reply.rateLimited(Duration.ofSeconds(2)), Reply.text("Now."));
        var run = view.start(rig.agent(wire).build(), "Hi");

        assertThat(rig.awaitEvent(RunEvent.ModelRetried.class, 0).backoff()).isEqualTo(Duration.ofSeconds(2));
        rig.pass(1999);
        assertThat(rig.fake.requestCount()).isEqualTo(1);
        rig.pass(1);

        assertThat(rig.traced(get(run).runId()))
                .containsExactly("run_started", "model_started", "model_retried", "model_completed", "run_completed");
    }

    @Test
    void givesTypedOutputAfterToolsAndACorrection() throws Exception {
        rig.fake.script(
                Reply.toolCall("lookupOrder", "{\"id\":\"1\"}"),
                Reply.text("{\"id\":\"1\"}"),
                Reply.text("{\"id\":\"1\",", "\"status\":\"shipped\"}"));

        var run = view.start(rig.agent(wire).tools(new Orders()).build(), RunRequest.of("Order 1?"), Order.class);

        assertThat(get(run).output()).isEqualTo(new Order("1", "shipped"));
        assertThat(rig.fake.awaitRequest(0).body()).contains("status");
        assertThat(rig.fake.awaitRequest(2).lastUserText()).contains("status");
        rig.fake.verify();
    }
}
