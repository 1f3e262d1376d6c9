package dev.chai.conversation;

import static dev.chai.Rig.get;
import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.Gate;
import dev.chai.Rig;
import dev.chai.View;
import dev.chai.agent.Agent;
import dev.chai.agent.Decision;
import dev.chai.agent.RunEvent;
import dev.chai.agent.RunRequest;
import dev.chai.agent.RunResult;
import dev.chai.model.Part;
import dev.chai.model.ToolSpec;
import dev.chai.test.ReceivedRequest;
import dev.chai.test.Reply;
import dev.chai.tool.Tool;
import dev.chai.tool.ToolContext;
import dev.chai.tool.ToolException;
import dev.chai.tool.ToolPolicy;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import org.junit.jupiter.api.Test;

/** The user says "try again" after a call whose outcome the model was not told, and reaches another instance. */
class NextTurnRepeatTest extends StoreContract {

    private static final Reply CHARGE = Reply.toolCall("charge", "{\"card\":\"a\",\"amount\":10}");
    private static final Reply SAME = Reply.toolCall("charge", "{\"amount\":10.0, \"card\":\"a\"}");
    private static final Reply DONE = Reply.text("Done.");

    Gate charge = Gate.stubborn("charge");

    @Test
    void aLateSuccessIsInTheHistoryAndAnswersTheRepeatButNotATurnLater() throws Exception {
        timeOutInFirstTurn();
        charge.awaitCall(0).finish("charged");
        awaitStored("charged");

        get(nextTurn(SAME, DONE));

        assertThat(history(2)).containsExactly("charged");
        assertThat(rig.results(3)).containsExactly("charged");
        assertThat(charge.calls).hasSize(1);

        var third = nextTurn(CHARGE, DONE);
        charge.awaitCall(1).finish("charged again");
        get(third);
        assertThat(key(1)).isNotEqualTo(key(0));
        assertThat(history(5)).containsExactly("charged", "charged", "charged again");
    }

    @Test
    void aRepeatWaitsForACallThatIsStillRunningOnAnotherInstance() throws Exception {
        timeOutInFirstTurn();
        var second = nextTurn(SAME, DONE);
        rig.awaitEvent(RunEvent.ToolStarted.class, 1);

        charge.awaitCall(0).finish("charged");

        get(second);
        assertThat(history(2)).singleElement().asString().contains("timed out", "outcome is unknown");
        assertThat(rig.results(3)).containsExactly("charged");
        assertThat(charge.calls).hasSize(1);
    }

    @Test
    void aRepeatThatTimesOutWaitingIsItselfRemembered() throws Exception {
        timeOutInFirstTurn();

        rig.fake.script(SAME, DONE);
        var second = View.ASYNC.start(
                elsewhere().tools(charge).build(), request().toolTimeout(Duration.ofMillis(1)), String.class);
        rig.awaitEvent(RunEvent.ToolStarted.class, 1);
        Rig.await(() -> {
            rig.pass(1);
            return second.isDone();
        });
        assertThat(rig.results(3)).singleElement().asString().contains("timed out");
        charge.awaitCall(0).finish("charged");

        get(nextTurn(SAME, DONE));

        assertThat(rig.results(5)).containsExactly("charged");
        assertThat(charge.calls).hasSize(1);
    }

    @Test
    void afterAStopWithNoResultTheRepeatRunsWithTheFirstKey() throws Exception {
        charge = Gate.obedient("charge");
        timeOutInFirstTurn();

        assertRepeatRunsWithTheFirstKey();
    }

    @Test
    void aCallThatOutlivesItsCancelledRunAnswersTheRepeat() throws Exception {
        rig.fake.script(CHARGE);
        var first = View.STREAM.start(here().tools(charge).build(), request(), String.class);
        charge.awaitCall(0);
        first.cancel(true);
        rig.awaitEvent(RunEvent.RunCancelled.class, 0);
        var second = nextTurn(SAME, DONE);
        rig.awaitEvent(RunEvent.ToolStarted.class, 1);

        charge.awaitCall(0).finish("charged");

        get(second);
        assertThat(rig.results(2)).containsExactly("charged");
        assertThat(charge.calls).hasSize(1);
        assertThat(stored()).containsExactly("charged", "charged");
    }

    @Test
    void afterACrashTheReissuedCallHasTheSameKey() throws Exception {
        rig.fake.script(CHARGE);
        var unused = View.ASYNC.start(here().tools(charge).build(), request(), String.class);
        charge.awaitCall(0);
        frozenMillis.addAndGet(31_000);

        assertRepeatRunsWithTheFirstKey();
        assertThat(history(1)).singleElement().asString().contains("outcome unknown");
    }

    @Test
    void aCallWhoseInstanceDiesAfterItsTimeoutIsNotWaitedForForever() throws Exception {
        timeOutInFirstTurn();
        frozenMillis.addAndGet(31_000);

        assertRepeatRunsWithTheFirstKey();
    }

    @Test
    void aCallThatMayGoOnOutOfSightIsNotSentAgainAfterACrash() throws Exception {
        Tool remote = remote();
        rig.fake.script(CHARGE, SAME, DONE, SAME, DONE);
        var unused = View.ASYNC.start(here().tools(remote).build(), request(), String.class);
        charge.awaitCall(0);
        frozenMillis.addAndGet(31_000);

        elsewhere().tools(remote).build().generate(request());
        elsewhere().tools(remote).build().generate(request());

        assertThat(rig.results(2)).singleElement().asString().contains("outcome unknown", "not run again");
        assertThat(rig.results(4)).isEqualTo(rig.results(2));
        assertThat(charge.calls).hasSize(1);
    }

    @Test
    void suchACallThatWasSentAfterAnUnsentOneIsRememberedToo() throws Exception {
        Agent agent = here().tools(remote()).build();
        rig.fake.script(CHARGE, SAME, DONE, SAME, DONE);
        var first = View.ASYNC.start(agent, request(), String.class);
        charge.awaitCall(0);
        rig.pass(30_000);
        charge.awaitCall(0).fail(new RejectedExecutionException("Never sent"));
        charge.awaitCall(1);
        rig.pass(30_000);
        charge.awaitCall(1).fail(new CancellationException("No reply"));
        get(first);

        agent.generate(request());

        assertThat(rig.results(4)).singleElement().asString().contains("not run again");
        assertThat(charge.calls).hasSize(2);
    }

    @Test
    void suchACallThatHadNotStartedAtACancelIsSentInTheNextTurn() throws Exception {
        Gate slow = Gate.obedient("slow");
        Agent agent = here().parallelTools(false).tools(slow, remote()).build();
        rig.fake.script(Reply.toolCall("slow").andToolCall("charge", "{}"), Reply.toolCall("charge"), DONE);
        var first = View.STREAM.start(agent, request(), String.class);
        slow.awaitCall(0);
        first.cancel(true);
        rig.awaitEvent(RunEvent.RunCancelled.class, 0);

        var second = View.ASYNC.start(agent, request(), String.class);
        charge.awaitCall(0).finish("charged");

        get(second);
        assertThat(rig.results(2)).containsExactly("charged");
    }

    @Test
    void aSuccessThatComesWhileALaterTurnsModelThinksAnswersItsRepeat() throws Exception {
        timeOutInFirstTurn();
        get(nextTurn(DONE));
        CompletableFuture<Void> thought = new CompletableFuture<>();
        var third = nextTurn(SAME.after(thought), DONE);
        rig.fake.awaitRequest(3);

        charge.awaitCall(0).finish("charged");
        awaitStored("charged");
        thought.complete(null);

        get(third);
        assertThat(rig.results(4)).containsExactly("charged");
    }

    @Test
    void anApprovedRepeatHasTheFirstKeyToo() throws Exception {
        charge = Gate.obedient("charge").with(new ToolPolicy(null, false, true, null));
        Agent agent = here().tools(charge).build();
        rig.fake.script(CHARGE, DONE, SAME, DONE);
        var resumed = approve(agent, agent.generate(request()));
        charge.awaitCall(0);
        rig.pass(30_000);
        get(resumed);

        RunResult<String> paused = agent.generate(request());
        assertThat(charge.calls).hasSize(1);
        resumed = approve(elsewhere().tools(charge).build(), paused);
        charge.awaitCall(1).finish("charged");

        get(resumed);
        assertThat(key(1)).isEqualTo(key(0));
    }

    @Test
    void aCallThatEndedInTimeIsNoRepeat() throws Exception {
        for (int i = 0; i < 2; i++) {
            var turn = nextTurn(CHARGE, DONE);
            charge.awaitCall(i).finish("charged");
            get(turn);
        }

        assertThat(key(1)).isNotEqualTo(key(0));
    }

    @Test
    void aLateResultDoesNotReachANewConversationUnderTheSameId() throws Exception {
        timeOutInFirstTurn();
        store.delete("agent", "c").block();
        var second = nextTurn(CHARGE, DONE);
        charge.awaitCall(1).fail(new ToolException("declined"));
        get(second);

        charge.awaitCall(0).finish("charged");
        rig.awaitEvent(RunEvent.ToolFinishedLate.class, 0);
        rig.fake.script(DONE);
        here().build().generate(request());

        assertThat(stored()).singleElement().asString().contains("declined");
    }

    /** The gate, as a tool whose calls may go on out of sight. */
    private Tool remote() {
        return new Tool() {
            @Override
            public ToolSpec spec() {
                return charge.spec();
            }

            @Override
            public Object call(String arguments, ToolContext context) throws Exception {
                return charge.call(arguments, context);
            }

            @Override
            public boolean outlivesStop() {
                return true;
            }
        };
    }

    private static Future<RunResult<String>> approve(Agent agent, RunResult<String> paused) {
        return agent.resumeAsync(
                        paused.runId(),
                        Decision.approve(paused.pendingApprovals().get(0).callId(), "staff"))
                .toFuture();
    }

    private void assertRepeatRunsWithTheFirstKey() throws Exception {
        var second = nextTurn(SAME, DONE);
        charge.awaitCall(1).finish("charged");
        get(second);
        assertThat(key(1)).isEqualTo(key(0));
    }

    private void timeOutInFirstTurn() throws Exception {
        rig.fake.script(CHARGE, Reply.text("That timed out."));
        var first = View.ASYNC.start(here().tools(charge).build(), request(), String.class);
        charge.awaitCall(0);
        rig.pass(30_000);
        get(first);
        assertThat(rig.results(1)).containsExactly("{\"error\":\"Tool \\\"charge\\\" timed out after 30000ms.\"}");
    }

    private Future<RunResult<String>> nextTurn(Reply... replies) {
        rig.fake.script(replies);
        return View.ASYNC.start(elsewhere().tools(charge).build(), request(), String.class);
    }

    private static RunRequest request() {
        return RunRequest.of("Charge it").conversation("c");
    }

    private String key(int call) {
        return charge.awaitCall(call).context().idempotencyKey();
    }

    private List<String> history(int request) {
        return rig.fake.awaitRequest(request).toolResults().stream()
                .map(ReceivedRequest.ToolResult::content)
                .toList();
    }

    private List<String> stored() {
        return otherStore.messages("agent", "c", 10).block().stream()
                .flatMap(message -> message.parts().stream())
                .filter(Part.ToolResult.class::isInstance)
                .map(part -> ((Part.ToolResult) part).content())
                .toList();
    }

    private void awaitStored(String result) {
        Rig.await(() -> stored().contains(result));
    }
}
