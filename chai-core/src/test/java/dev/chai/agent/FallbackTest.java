package dev.chai.agent;

import static dev.chai.Rig.failure;
import static dev.chai.Rig.get;
import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.Rig;
import dev.chai.View;
import dev.chai.Wire;
import dev.chai.model.FailureReason;
import dev.chai.model.ModelOptions;
import dev.chai.resilience.BreakerSettings;
import dev.chai.resilience.RetrySettings;
import dev.chai.test.FakeProvider;
import dev.chai.test.Reply;
import dev.chai.tool.ChaiTool;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class FallbackTest {

    private static final Reply SPARE = Reply.text("Spare");

    @AutoClose
    final Rig rig = new Rig();

    @AutoClose
    final FakeProvider spare = FakeProvider.start();

    record Payments(AtomicInteger made) {
        @ChaiTool
        String pay() {
            return "payment " + made.incrementAndGet();
        }
    }

    static Stream<Arguments> pairs() {
        return Stream.of(Wire.values()).flatMap(from -> Stream.of(Wire.values()).map(to -> Arguments.of(from, to)));
    }

    @ParameterizedTest
    @MethodSource("pairs")
    void anotherProviderTakesOverInMidRunAndNoToolRunsAgain(Wire from, Wire to) throws Exception {
        Reply twoCalls = Reply.toolCall("pay", "{}").andToolCall("pay", "{}").withReasoning("Twice.");
        rig.fake.script(twoCalls, Reply.outOfCredit());
        spare.script(Reply.toolCall("pay", "{}").withReasoning("Once more."), SPARE);
        Payments payments = new Payments(new AtomicInteger());
        Agent agent = rig.agent(from)
                .fallbackModels(rig.model("spare", to, spare))
                .tools(payments)
                .build();

        assertThat(get(View.STREAM.start(agent, "Pay")).text()).isEqualTo("Spare");

        assertThat(payments.made).hasValue(3);
        assertThat(spare.awaitRequest(0).toolResults()).hasSize(2);
        rig.fake.verify();
        spare.verify();
    }

    @Test
    void eachModelGetsItsOwnTimeout() {
        rig.fake.script(Reply.hang());
        spare.script(Reply.hang());
        var run = View.ASYNC.start(agent().build(), "Hi");
        rig.fake.awaitRequest(0);

        rig.pass(60_000);
        rig.fake.awaitRequest(0).awaitClientClose();
        spare.awaitRequest(0);
        rig.pass(59_999);
        assertThat(run).isNotDone();
        rig.pass(1);

        assertThat(rig.traced(failure(run).runId()))
                .containsExactly(
                        "run_started",
                        "model_started",
                        "model_failed",
                        "model_fallback",
                        "model_started",
                        "model_failed",
                        "run_failed");
    }

    @Test
    void aWaitThatWouldPassTheDeadlineFallsBackAtOnce() throws Exception {
        rig.fake.script(Reply.rateLimited(Duration.ofSeconds(61)));
        spare.script(SPARE);

        var run = View.ASYNC.start(agent().retry(RetrySettings.DEFAULT).build(), "Hi");

        assertThat(get(run).text()).isEqualTo("Spare");
        assertThat(rig.fake.requestCount()).isEqualTo(1);
    }

    @Test
    void cancelsNeitherFallBackNorOpenTheBreaker() {
        rig.fake.respond(request -> Reply.hang());
        Agent agent = agent().build();
        for (int i = 0; i < 3; i++) {
            var run = View.ASYNC.start(agent, "Hi");
            rig.fake.awaitRequest(i);
            run.cancel(true);
            rig.fake.awaitRequest(i).awaitClientClose();
        }

        assertThat(agent.breakerStates()).isEqualTo(Map.of("fake:m", "closed"));
        assertThat(spare.requestCount()).isZero();
    }

    @Test
    void aFallbackInheritsOnlyTheOutputLimitAndReasoning() {
        rig.fake.script(Reply.status(500));
        spare.script(SPARE);

        agent().options(new ModelOptions(0.5, 321, ModelOptions.Reasoning.LOW))
                .build()
                .generate("Hi");

        assertThat(spare.awaitRequest(0).body()).contains("321", "\"low\"").doesNotContain("temperature");
    }

    @Test
    void aRunGoesBackToThePrimaryIfItsFallbackFailsLater() {
        rig.fake.script(Reply.status(500), Reply.text("Primary"));
        spare.script(Reply.toolCall("missing", "{}"), Reply.status(500));

        assertThat(agent().build().generate("Hi").text()).isEqualTo("Primary");
    }

    @Test
    void theCallersOwnMistakesNeitherFallBackNorOpenTheBreaker() {
        Agent agent = agent().build();
        for (Reply reply : List.of(Reply.status(400), Reply.badKey(), Reply.contextTooLong(), Reply.refusal("No"))) {
            rig.fake.script(reply);
            failure(View.ASYNC.start(agent, "Hi"));
        }

        assertThat(spare.requestCount()).isZero();
        assertThat(agent.breakerStates()).isEqualTo(Map.of("fake:m", "closed"));
    }

    @Test
    void timeoutsOpenTheBreakerAndOneGoodCallClosesIt() throws Exception {
        spare.respond(request -> SPARE);
        Agent agent = agent().build();
        Agent other = agent().build();
        for (int i = 0; i < 2; i++) {
            rig.fake.script(Reply.hang());
            var run = View.ASYNC.start(agent, "Hi");
            rig.fake.awaitRequest(i);
            rig.pass(60_000);
            get(run);
        }

        assertThat(agent.generate("Hi").text()).isEqualTo("Spare");
        assertThat(rig.fake.requestCount()).isEqualTo(2);
        assertThat(agent.breakerStates()).containsValue("open");
        assertThat(other.breakerStates()).containsValue("closed");

        rig.pass(30_001);
        rig.fake.script(Reply.hang(), Reply.text("Back"));
        var cancelledProbe = View.ASYNC.start(agent, "Hi");
        rig.fake.awaitRequest(2);
        cancelledProbe.cancel(true);
        assertThat(agent.generate("Hi").text()).isEqualTo("Back");
        assertThat(agent.breakerStates()).containsValue("closed");
    }

    @Test
    void withoutAFallbackThereIsABreakerOnlyOnRequest() {
        rig.fake.respond(request -> Reply.status(500));
        Agent agent = rig.agent()
                .retry(RetrySettings.OFF)
                .breaker(new BreakerSettings(true, 1, Duration.ofSeconds(30)))
                .build();

        assertThat(failure(View.ASYNC.start(agent, "Hi")).reason()).isEqualTo(FailureReason.PROVIDER_ERROR);
        assertThat(failure(View.ASYNC.start(agent, "Hi")).reason()).isEqualTo(FailureReason.CIRCUIT_OPEN);
        assertThat(rig.agent().build().breakerStates()).isEmpty();
    }

    @Test
    void anOpenBreakerDoesNotHideTheRealFailure() {
        rig.fake.script(Reply.status(500));
        spare.script(Reply.toolCall("missing", "{}"), Reply.outOfCredit());
        Agent agent = agent().breaker(new BreakerSettings(null, 1, Duration.ofSeconds(30)))
                .build();

        assertThat(failure(View.ASYNC.start(agent, "Hi")).reason()).isEqualTo(FailureReason.QUOTA_EXHAUSTED);
    }

    private Agent.Builder agent() {
        return rig.agent()
                .fallbackModels(rig.model("spare", Wire.OPENAI_CHAT, spare))
                .retry(RetrySettings.OFF)
                .breaker(new BreakerSettings(null, 2, Duration.ofSeconds(30)));
    }
}
