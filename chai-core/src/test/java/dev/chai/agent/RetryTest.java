package dev.chai.agent;

import static dev.chai.Rig.failure;
import static dev.chai.Rig.get;
import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.Rig;
import dev.chai.View;
import dev.chai.Wire;
import dev.chai.model.FailureReason;
import dev.chai.model.Limit;
import dev.chai.resilience.RetrySettings;
import dev.chai.test.Reply;
import java.time.Duration;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class RetryTest {

    private static final Duration SECOND = Duration.ofSeconds(1);
    private static final Reply ABC = Reply.text("a", "b", "c");

    @AutoClose
    final Rig rig = new Rig();

    @Test
    void passingFaultsAreRetried() throws Exception {
        List<Reply> faults = List.of(
                Reply.status(408),
                Reply.status(409),
                Reply.status(429),
                Reply.status(500),
                Reply.status(529),
                Reply.reset(),
                ABC.errorAfter(0),
                ABC.cutAfter(0));
        int retries = 0;
        for (View view : List.of(View.GENERATE, View.STREAM)) {
            for (Reply fault : faults) {
                rig.fake.script(fault, ABC);
                var run = view.start(rig.agent().build(), "Hi");
                waitOutBackoff(retries++);
                assertThat(get(run).text()).isEqualTo("abc");
            }
        }
        rig.fake.verify();
    }

    @Test
    void backoffDoublesWithJitterUpToItsCapAndTheLastFailureIsKept() {
        rig.fake.respond(request -> Reply.status(503, "Down"));
        var run = View.ASYNC.start(
                rig.agent()
                        .retry(new RetrySettings(5, SECOND, Duration.ofSeconds(5)))
                        .build(),
                "Hi");

        assertThat(waitOutBackoff(0)).isBetween(1000L, 2000L);
        assertThat(waitOutBackoff(1)).isBetween(2000L, 4000L);
        assertThat(waitOutBackoff(2)).isBetween(4000L, 5000L);
        assertThat(waitOutBackoff(3)).isEqualTo(5000L);

        AgentError error = failure(run);
        assertThat(error.reason()).isEqualTo(FailureReason.PROVIDER_ERROR);
        assertThat(error.status()).isEqualTo(503);
        assertThat(error.requestId()).isNotBlank();
        assertThat(rig.fake.requestCount()).isEqualTo(5);
    }

    @Test
    void aDelayGivenAsADateIsHonoured() throws Exception {
        String date = DateTimeFormatter.RFC_1123_DATE_TIME.format(
                ZonedDateTime.now(ZoneOffset.UTC).plusSeconds(50));
        rig.fake.script(Reply.status(429).withHeader("retry-after", date), ABC);
        var run = View.STREAM.start(rig.agent().build(), "Hi");

        assertThat(waitOutBackoff(0)).isBetween(20_000L, 50_000L);
        assertThat(get(run).text()).isEqualTo("abc");
    }

    @Test
    void aWaitThatWouldPassEitherDeadlineFailsAtOnce() {
        rig.fake.respond(request -> Reply.rateLimited(Duration.ofSeconds(10)));
        Duration five = Duration.ofSeconds(5);

        for (Agent.Builder agent :
                List.of(rig.agent().modelTimeout(five), rig.agent().runTimeout(five))) {
            assertThat(failure(View.ASYNC.start(agent.build(), "Hi")).reason()).isEqualTo(FailureReason.RATE_LIMITED);
        }
        assertThat(rig.fake.requestCount()).isEqualTo(2);
    }

    @Test
    void theModelTimeoutCoversRetriesAndBackoff() {
        rig.fake.script(Reply.rateLimited(Duration.ofSeconds(50)), Reply.hang());
        var run = View.ASYNC.start(rig.agent().build(), "Hi");
        waitOutBackoff(0);
        rig.fake.awaitRequest(1);

        rig.pass(10_000);

        assertThat(failure(run).limit()).isEqualTo(new Limit.Value(Limit.MODEL_TIMEOUT, 60_000));
        rig.fake.awaitRequest(1).awaitClientClose();
    }

    @Test
    void nothingIsRepeatedOnceASubscriberHasSeenText() {
        rig.fake.script(ABC.errorAfter(2));
        Agent agent = rig.agent()
                .fallbackModels(rig.model("spare", Wire.OPENAI_CHAT, rig.fake))
                .build();

        AgentError error = failure(View.STREAM.start(agent, "Hi"));

        assertThat(error.partialText()).isEqualTo("ab");
        assertThat(rig.events(RunEvent.TextDelta.class)).hasSize(2);
        assertThat(rig.fake.requestCount()).isEqualTo(1);
    }

    @Test
    void textOfAnEarlierStepDoesNotStopARetry() throws Exception {
        rig.fake.script(Reply.text("Looking.").andToolCall("missing", "{}"), Reply.status(500), ABC);
        var run = View.STREAM.start(rig.agent().build(), "Hi");
        waitOutBackoff(0);

        assertThat(get(run).text()).isEqualTo("abc");
    }

    @Test
    void generateStaysRetryableInTheMiddleOfAStream() throws Exception {
        rig.fake.script(ABC.errorAfter(2), ABC);
        var run = View.GENERATE.start(
                rig.agent().idleTimeout(Duration.ofSeconds(30)).build(), "Hi");
        waitOutBackoff(0);

        assertThat(get(run).text()).isEqualTo("abc");
        assertThat(rig.fake.awaitRequest(0).streamed()).isTrue();
    }

    @Test
    void aSilentAttemptIsClosedAndRetried() throws Exception {
        rig.fake.script(ABC.pingAfter(0, Duration.ofMillis(2)), ABC);
        var run = View.STREAM.start(rig.agent().firstTokenTimeout(SECOND).build(), "Hi");
        rig.fake.awaitRequest(0);

        rig.pass(1000);

        rig.fake.awaitRequest(0).awaitClientClose();
        assertThat(rig.awaitEvent(RunEvent.ModelRetried.class, 0).failure())
                .hasMessage("Model call timed out after 1000ms (first-token-timeout)");
        waitOutBackoff(0);
        assertThat(get(run).text()).isEqualTo("abc");
    }

    @Test
    void theFirstTokenTimerStopsAtTheFirstToken() {
        rig.fake.script(ABC.stallAfter(1));
        var run = View.STREAM.start(rig.agent().firstTokenTimeout(SECOND).build(), "Hi");
        rig.awaitEvent(RunEvent.TextDelta.class, 0);

        rig.pass(60_000);

        assertThat(failure(run).limit().limit()).isEqualTo(Limit.MODEL_TIMEOUT);
    }

    @Test
    void contentResetsTheIdleTimerAndPingsDoNot() {
        CompletableFuture<Void> begin = new CompletableFuture<>();
        rig.fake.script(ABC.pingAfter(2, Duration.ofMillis(2)).after(begin));
        var run = View.STREAM.start(rig.agent().idleTimeout(SECOND).build(), "Hi");
        rig.fake.awaitRequest(0);

        rig.pass(900);
        begin.complete(null);
        rig.awaitEvent(RunEvent.TextDelta.class, 1);
        rig.pass(900);
        assertThat(run).isNotDone();
        rig.pass(2000);

        AgentError error = failure(run);
        assertThat(error.reason()).isEqualTo(FailureReason.MODEL_TIMEOUT);
        assertThat(error).hasMessage("Model call timed out after 1000ms (idle-timeout)");
        rig.fake.awaitRequest(0).awaitClientClose();
    }

    @Test
    void aSubscribersOwnTimeIsNotIdleness() {
        rig.fake.script(ABC);

        RunEvent last = rig.agent().idleTimeout(SECOND).build().stream("Hi")
                .doOnNext(event -> rig.pass(event instanceof RunEvent.TextDelta ? 5000 : 0))
                .blockLast();

        assertThat(last).isInstanceOf(RunEvent.RunCompleted.class);
    }

    private long waitOutBackoff(int index) {
        long backoff =
                rig.awaitEvent(RunEvent.ModelRetried.class, index).backoff().toMillis();
        rig.pass(backoff + 1);
        return backoff;
    }
}
