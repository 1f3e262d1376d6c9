package dev.chai.agent;

import static dev.chai.Rig.failure;
import static dev.chai.Rig.get;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.chai.Gate;
import dev.chai.Rig;
import dev.chai.View;
import dev.chai.conversation.ConversationStore;
import dev.chai.model.FailureReason;
import dev.chai.test.Reply;
import dev.chai.tool.ToolExecutor;
import dev.chai.tool.ToolPolicy;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class AgentToolTest {

    private static final Reply ASK =
            Reply.toolCall("child", "{\"task\":\"Count\"}").withUsage(1, 1);
    private static final Reply DONE = Reply.text("Done.").withUsage(1, 1);

    @AutoClose
    final Rig rig = new Rig();

    @Test
    void theChildInheritsContextAndDeadlineAddsItsUsageAndIsLinked() throws Exception {
        Gate gate = Gate.obedient("wait");
        rig.fake.script(
                ASK,
                Reply.toolCall("wait", "{}").withUsage(10, 10),
                Reply.text("Three").withUsage(20, 20),
                DONE);
        RunRequest request = RunRequest.of("Ask").context("customer", "c-1").runTimeout(Duration.ofSeconds(7));
        var run = View.ASYNC.start(parent(child().tools(gate)).build(), request, String.class);

        assertThat(gate.awaitCall(0).context().get("customer")).isEqualTo("c-1");
        assertThat(gate.awaitCall(0).context().deadline()).isEqualTo(Instant.ofEpochSecond(7));
        gate.awaitCall(0).finish("3");

        assertThat(get(run).usage().totalTokens()).isEqualTo(64);
        assertThat(rig.fake.awaitRequest(1).userTexts()).containsExactly("Count");
        assertThat(rig.results(3)).containsExactly("Three");
        String childId = (String) rig.entries(get(run).runId()).get(3).get("childRunId");
        assertThat(rig.traces.find(childId).summary().parentRunId()).isEqualTo(get(run).runId());
    }

    @Test
    void aParentsTimeoutClosesTheChildsSocket() {
        rig.fake.script(ASK, Reply.hang());
        var run = View.ASYNC.start(
                parent(child()).runTimeout(Duration.ofSeconds(5)).build(), "Ask");
        rig.fake.awaitRequest(1);

        rig.pass(5000);

        assertThat(failure(run).reason()).isEqualTo(FailureReason.RUN_TIMEOUT);
        rig.fake.awaitRequest(1).awaitClientClose();
        assertThat(rig.awaitEvent(RunEvent.RunCancelled.class, 0).run().agent()).isEqualTo("child");
    }

    @Test
    void theChildsRunTimeoutIsTheToolsTimeout() throws Exception {
        rig.fake.script(ASK, Reply.hang(), DONE);
        var run = View.ASYNC.start(
                parent(child().runTimeout(Duration.ofSeconds(45))).build(), "Ask");
        rig.fake.awaitRequest(1);

        rig.pass(44_999);
        assertThat(rig.fake.awaitRequest(1).clientClosed()).isFalse();
        rig.pass(1);

        get(run);
        assertThat(rig.results(2).get(0)).contains("timed out after 45000ms");
    }

    @Test
    void theParentsModelLearnsOnlyWhyTheChildFailed() {
        rig.fake.script(ASK, Reply.status(400, "private"), DONE);

        parent(child()).build().generate("Ask");

        assertThat(rig.results(2)).containsExactly("{\"error\":\"Agent \\\"child\\\" failed: INVALID_REQUEST\"}");
    }

    @Test
    void theChildsTokensCountTowardTheParentsLimit() {
        rig.fake.script(ASK, Reply.text("Long").withUsage(500, 500));

        AgentError error =
                failure(View.ASYNC.start(parent(child()).maxTotalTokens(100).build(), "Ask"));

        assertThat(error).hasMessageContaining("max-total-tokens");
        assertThat(rig.fake.requestCount()).isEqualTo(2);
    }

    @Test
    void twoHundredNestedRunsWaitTogetherOnTwoThreads() throws Exception {
        CompletableFuture<Void> release = new CompletableFuture<>();
        rig.fake.respond(request -> request.lastUserText().equals("Count")
                ? Reply.text("Three").after(release)
                : request.toolResults().isEmpty()
                        ? ASK
                        : Reply.text(request.toolResults().get(0).content()));
        try (ToolExecutor two = new ToolExecutor(2, 1000, false)) {
            Agent agent = parent(child().toolExecutor(two)).toolExecutor(two).build();

            var runs = IntStream.range(0, 200)
                    .mapToObj(i -> View.ASYNC.start(agent, "Ask"))
                    .toList();
            Rig.await(() -> rig.fake.requestCount() == 400);
            release.complete(null);

            for (var run : runs) {
                assertThat(get(run).text()).isEqualTo("Three");
            }
        }
    }

    @Test
    void aChildWithAnApprovalToolIsRefused() {
        try (ConversationStore store = ConversationStore.inMemory(1000, ConversationStore.Settings.DEFAULT)) {
            Gate pay = Gate.obedient("pay").with(new ToolPolicy(null, false, true, null));

            assertThatIllegalStateException()
                    .isThrownBy(() -> parent(child().store(store).tools(pay)))
                    .withMessageContaining("[pay]");
        }
    }

    @Test
    void aRepeatedTaskGivesEqualCallsTheirKeysAgain() throws Exception {
        Gate pay = Gate.obedient("pay");
        Reply five = Reply.toolCall("pay", "{\"to\":\"a\",\"amount\":5}");
        Reply reordered = Reply.toolCall("pay", "{\"amount\":6}")
                .andToolCall("pay", "{\"amount\":5.0,\"to\":\"a\"}")
                .andToolCall("pay", "{\"amount\":5.0,\"to\":\"a\"}");
        rig.fake.script(ASK, five, Reply.hang(), ASK, reordered, DONE, DONE);
        Agent.Builder child = child().tools(pay).parallelTools(false).runTimeout(Duration.ofSeconds(5));
        var run = View.ASYNC.start(parent(child).build(), "Ask");
        pay.awaitCall(0).finish("paid");
        rig.fake.awaitRequest(2);

        rig.pass(5000);
        for (int i = 1; i <= 3; i++) {
            pay.awaitCall(i).finish("paid");
        }

        get(run);
        List<String> keys =
                pay.calls.stream().map(call -> call.context().idempotencyKey()).toList();
        assertThat(keys.get(2)).isEqualTo(keys.get(0));
        assertThat(keys.subList(1, 4)).doesNotHaveDuplicates();
    }

    private Agent.Builder child() {
        return rig.agent().name("child");
    }

    private Agent.Builder parent(Agent.Builder child) {
        return rig.agent().name("parent").tools(child.build().asTool("Counts"));
    }
}
