package dev.chai.agent;

import static dev.chai.Rig.failure;
import static dev.chai.Rig.get;
import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.Rig;
import dev.chai.View;
import dev.chai.Wire;
import dev.chai.model.FailureReason;
import dev.chai.resilience.BreakerSettings;
import dev.chai.test.Reply;
import dev.chai.tool.ChaiTool;
import java.time.Duration;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class EmptyReplyTest {

    private static final Reply EMPTY = Reply.text("").withUsage(10, 1);

    @AutoClose
    final Rig rig = new Rig();

    static class Lights {
        @ChaiTool
        void switchOn() {}
    }

    @ParameterizedTest
    @EnumSource
    void anEmptyReplyIsTriedAgainAndItsUsageCounts(Wire wire) throws Exception {
        rig.fake.script(
                EMPTY,
                Reply.text("\n").withReasoning("Hm").withUsage(10, 2),
                Reply.text("Hi").withUsage(10, 4));
        var run = View.ASYNC.start(rig.agent(wire).build(), "Hello");

        waitOutBackoffs(2);

        assertThat(get(run).text()).isEqualTo("Hi");
        assertThat(get(run).usage().outputTokens()).isEqualTo(7);
    }

    @ParameterizedTest
    @EnumSource
    void oneThatStaysEmptyIsAnError(View view) {
        rig.fake.respond(request -> EMPTY);
        var run = view.start(rig.agent().build(), "Hello");

        waitOutBackoffs(2);

        assertThat(failure(run).reason()).isEqualTo(FailureReason.PROVIDER_ERROR);
        assertThat(failure(run)).hasMessageContaining("empty reply");
        assertThat(rig.fake.requestCount()).isEqualTo(3);
    }

    @Test
    void itDoesNotOpenTheBreaker() {
        rig.fake.respond(request -> EMPTY);
        var agent = rig.agent()
                .breaker(new BreakerSettings(true, 1, Duration.ofSeconds(30)))
                .build();
        var run = View.ASYNC.start(agent, "Say nothing");

        waitOutBackoffs(2);

        assertThat(failure(run)).hasMessageContaining("empty reply");
        assertThat(agent.breakerStates().values()).containsExactly("closed");
    }

    @ParameterizedTest
    @EnumSource
    void afterToolResultsOneThatStaysEmptyIsTheAnswer(View view) throws Exception {
        rig.fake.script(Reply.toolCall("switchOn").withUsage(10, 5), EMPTY, EMPTY, EMPTY);
        var run = view.start(rig.agent().tools(new Lights()).build(), "Lights, please");

        waitOutBackoffs(2);

        assertThat(get(run).text()).isEmpty();
        assertThat(get(run).usage().outputTokens()).isEqualTo(8);
        rig.fake.verify();
    }

    @Test
    void anEarlierEmptyReplyHidesNoLaterFailure() {
        rig.fake.script(Reply.toolCall("switchOn"), EMPTY, Reply.badKey());
        var run = View.ASYNC.start(rig.agent().tools(new Lights()).build(), "Lights, please");

        waitOutBackoffs(1);

        assertThat(failure(run).reason()).isEqualTo(FailureReason.AUTHENTICATION);
    }

    private void waitOutBackoffs(int count) {
        for (int i = 0; i < count; i++) {
            rig.pass(rig.awaitEvent(RunEvent.ModelRetried.class, i).backoff().toMillis() + 1);
        }
    }
}
