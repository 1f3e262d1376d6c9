package dev.chai.agent;

import static dev.chai.Rig.get;
import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.Gate;
import dev.chai.Rig;
import dev.chai.View;
import dev.chai.test.Reply;
import dev.chai.tool.ToolPolicy;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class RepeatedCallTest {

    private static final Reply PAY = Reply.toolCall("pay", "{\"to\":\"a\",\"amount\":10}");
    private static final String SAME = "{ \"amount\": 10.0, \"to\": \"\\u0061\" }";
    private static final Reply DONE = Reply.text("Done.");

    @AutoClose
    final Rig rig = new Rig();

    final CompletableFuture<Void> modelMayRepeat = new CompletableFuture<>();

    @Test
    void aRepeatWaitsForTheFirstExecutionAndGetsItsResult() throws Exception {
        Gate pay = Gate.stubborn("pay");
        var run = timeOut(pay, Reply.toolCall("pay", SAME), DONE);
        repeat();

        pay.awaitCall(0).finish("paid");

        get(run);
        assertThat(rig.results(2)).containsExactly("paid");
        assertThat(pay.calls).hasSize(1);
    }

    @Test
    void everyRepeatAfterALateSuccessGetsItsResult() throws Exception {
        Gate pay = Gate.stubborn("pay");
        var run = timeOut(pay, Reply.toolCall("pay", SAME), PAY, DONE);
        pay.awaitCall(0).finish("paid");
        rig.awaitEvent(RunEvent.ToolFinishedLate.class, 0);

        repeat();

        get(run);
        assertThat(rig.results(2)).containsExactly("paid");
        assertThat(rig.results(3)).containsExactly("paid");
        assertThat(pay.calls).hasSize(1);
    }

    @Test
    void aRepeatTimesOutTooIfTheFirstGoesOn() throws Exception {
        Gate pay = Gate.stubborn("pay");
        var run = timeOut(pay, PAY, DONE);
        long timers = rig.clock.getScheduledTaskCount();
        repeat();
        Rig.await(() -> rig.clock.getScheduledTaskCount() > timers);

        rig.pass(30_000);

        get(run);
        assertThat(rig.results(2)).isEqualTo(rig.results(1));
        assertThat(pay.calls).hasSize(1);
        pay.awaitCall(0).finish("late");
    }

    @Test
    void afterAnUnknownOutcomeOneOfTwoRepeatsRunsWithTheSameKey() throws Exception {
        Gate pay = Gate.stubborn("pay");
        var run = timeOut(pay, PAY.andToolCall("pay", SAME), DONE);
        repeat();
        rig.awaitEvent(RunEvent.ToolStarted.class, 2);
        assertThat(pay.calls).hasSize(1);

        pay.awaitCall(0).fail(new IllegalStateException("connection lost"));
        pay.awaitCall(1).finish("paid");

        get(run);
        assertThat(rig.results(2)).containsExactly("paid", "paid");
        assertThat(pay.calls).hasSize(2);
        assertThat(pay.awaitCall(1).context().idempotencyKey())
                .isEqualTo(pay.awaitCall(0).context().idempotencyKey());
    }

    @Test
    void anIdempotentToolSimplyRunsAgain() throws Exception {
        Gate pay = Gate.stubborn("pay").with(new ToolPolicy(null, true, false, null));
        var run = timeOut(pay, PAY, DONE);
        repeat();

        pay.awaitCall(1).finish("second");

        get(run);
        assertThat(rig.results(2)).containsExactly("second");
        pay.awaitCall(0).finish("late");
    }

    @Test
    void otherArgumentsAreAnotherCall() throws Exception {
        Gate pay = Gate.stubborn("pay");
        var run = timeOut(pay, Reply.toolCall("pay", "{\"to\":\"a\",\"amount\":10.000000000000000001}"), DONE);
        repeat();

        pay.awaitCall(1).finish("other");

        get(run);
        assertThat(pay.awaitCall(1).context().idempotencyKey())
                .isNotEqualTo(pay.awaitCall(0).context().idempotencyKey());
        pay.awaitCall(0).finish("late");
    }

    @Test
    void onceARepeatHasRunInTimeAnEqualCallIsANewOne() throws Exception {
        Gate status = Gate.obedient("pay");
        var run = timeOut(status, PAY, PAY, DONE);
        repeat();

        status.awaitCall(1).finish("open");
        status.awaitCall(2).finish("closed");

        get(run);
        assertThat(rig.results(3)).containsExactly("closed");
        assertThat(status.awaitCall(2).context().idempotencyKey())
                .isNotEqualTo(status.awaitCall(1).context().idempotencyKey());
    }

    private Future<RunResult<String>> timeOut(Gate pay, Reply repeat, Reply... rest) {
        rig.fake.script(PAY, repeat.after(modelMayRepeat));
        rig.fake.script(rest);
        var run = View.ASYNC.start(rig.agent().tools(pay).build(), "Pay");
        pay.awaitCall(0);
        rig.pass(30_000);
        assertThat(rig.results(1)).singleElement().asString().contains("timed out");
        return run;
    }

    private void repeat() {
        modelMayRepeat.complete(null);
        rig.awaitEvent(RunEvent.ToolStarted.class, 1);
    }
}
