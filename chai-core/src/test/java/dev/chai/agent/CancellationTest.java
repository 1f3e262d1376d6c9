package dev.chai.agent;

import static dev.chai.Rig.failure;
import static dev.chai.Rig.get;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.chai.Gate;
import dev.chai.Rig;
import dev.chai.View;
import dev.chai.model.FailureReason;
import dev.chai.model.Limit;
import dev.chai.model.Part;
import dev.chai.test.Reply;
import dev.chai.tool.ChaiTool;
import dev.chai.tool.ToolPolicy;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class CancellationTest {

    @AutoClose
    final Rig rig = new Rig();

    @ParameterizedTest
    @EnumSource
    void cancelInterruptsTheRunningToolAndStartsNothingMore(View view) {
        Gate gate = Gate.obedient("wait").with(new ToolPolicy(null, false, false, 1));
        rig.fake.script(Reply.toolCall("wait", "{\"n\":1}").andToolCall("wait", "{\"n\":2}"));
        var run = view.start(rig.agent().tools(gate).build(), "Go");
        Gate.Call first = gate.awaitCall(0);
        Rig.await(() -> rig.executor.stats().queued() == 1);

        run.cancel(true);

        first.awaitInterrupt();
        rig.awaitEvent(RunEvent.RunCancelled.class, 0);
        Rig.await(() -> rig.executor.stats().busyThreads() == 0);
        assertThat(first.context().isCancelled()).isTrue();
        assertThat(rig.executor.stats().queued()).isZero();
        assertThat(gate.calls).hasSize(1);
        assertThat(rig.fake.requestCount()).isEqualTo(1);
    }

    @ParameterizedTest
    @EnumSource
    void cancelDuringBackoffSendsNothingMore(View view) {
        rig.fake.script(Reply.status(503), Reply.text("Never"));
        var run = view.start(rig.agent().build(), "Hi");
        rig.awaitEvent(RunEvent.ModelRetried.class, 0);

        run.cancel(true);
        rig.awaitEvent(RunEvent.RunCancelled.class, 0);
        rig.pass(3_600_000);

        assertThat(rig.fake.requestCount()).isEqualTo(1);
        assertThat(rig.events(RunEvent.Terminal.class)).hasSize(1);
    }

    @Test
    void anInterruptedCallerGetsAnErrorAndKeepsItsFlag() throws Exception {
        rig.fake.script(Reply.hang());
        Agent agent = rig.agent().build();
        CompletableFuture<String> seen = new CompletableFuture<>();
        Thread caller = new Thread(() ->
                seen.complete(catchThrowableOfType(AgentError.class, () -> agent.generate("Hi"))
                                .reason() + " " + Thread.currentThread().isInterrupted()));
        caller.start();
        rig.fake.awaitRequest(0);

        caller.interrupt();

        assertThat(get(seen)).isEqualTo("CANCELLED true");
    }

    @Test
    void aCallerThatIsAlreadyInterruptedSendsNothing() {
        Agent agent = rig.agent().build();

        Thread.currentThread().interrupt();
        AgentError error = catchThrowableOfType(AgentError.class, () -> agent.generate("Hi"));

        assertThat(Thread.interrupted()).isTrue();
        assertThat(rig.traced(error.runId())).containsExactly("run_started", "run_cancelled");
        assertThat(rig.fake.requestCount()).isZero();
    }

    @Test
    void aSubscriberThatCancelsOnAnEventStopsWhatTheEventAnnounced() {
        Gate gate = Gate.obedient("wait");
        rig.fake.respond(request -> Reply.toolCall("wait", "{}"));
        Agent agent = rig.agent().tools(gate).build();

        agent.stream("Go").takeUntil(RunEvent.ModelStarted.class::isInstance).blockLast();
        rig.awaitEvent(RunEvent.RunCancelled.class, 0);
        agent.stream("Go").takeUntil(RunEvent.ToolStarted.class::isInstance).blockLast();
        rig.awaitEvent(RunEvent.RunCancelled.class, 1);

        assertThat(rig.fake.requestCount()).isEqualTo(1);
        assertThat(gate.calls).isEmpty();
    }

    @Test
    void theRunTimeoutStopsToolsAndKeepsTheResultsThatCame() {
        Gate gate = Gate.obedient("wait");
        Gate quick = Gate.obedient("quick");
        rig.fake.script(Reply.toolCall("quick", "{}").andToolCall("wait", "{}"));
        var run = View.ASYNC.start(
                rig.agent()
                        .tools(gate, quick)
                        .runTimeout(Duration.ofSeconds(10))
                        .build(),
                "Go");
        quick.awaitCall(0).finish("kept");
        rig.awaitEvent(RunEvent.ToolCompleted.class, 0);
        Gate.Call running = gate.awaitCall(0);

        rig.pass(10_000);

        AgentError error = failure(run);
        running.awaitInterrupt();
        assertThat(error.reason()).isEqualTo(FailureReason.RUN_TIMEOUT);
        assertThat(error.limit()).isEqualTo(new Limit.Value(Limit.RUN_TIMEOUT, 10_000));
        assertThat(error.messages().get(2).parts())
                .map(part -> ((Part.ToolResult) part).content())
                .satisfiesExactly(
                        first -> assertThat(first).isEqualTo("kept"),
                        second -> assertThat(second).contains("outcome unknown"));
    }

    @Test
    void theRunTimeoutClosesTheConnection() {
        rig.fake.script(Reply.hang());
        var run =
                View.STREAM.start(rig.agent().runTimeout(Duration.ofSeconds(10)).build(), "Hi");
        rig.fake.awaitRequest(0);

        rig.pass(10_000);

        assertThat(failure(run).reason()).isEqualTo(FailureReason.RUN_TIMEOUT);
        rig.fake.awaitRequest(0).awaitClientClose();
    }

    @ParameterizedTest
    @EnumSource
    void anOperatorsCancelReachesTheCallerAsAnError(View view) {
        rig.fake.script(Reply.hang());
        var run = view.start(rig.agent().build(), "Hi");
        rig.fake.awaitRequest(0);
        String runId = rig.events.get(0).runId();

        assertThat(rig.activeRuns.cancel(runId)).isTrue();

        assertThat(failure(run).reason()).isEqualTo(FailureReason.CANCELLED);
        rig.fake.awaitRequest(0).awaitClientClose();
        assertThat(rig.activeRuns.cancel(runId)).isFalse();
    }

    @Test
    void shutdownRefusesNewRunsAndLetsRunningOnesFinish() throws Exception {
        CompletableFuture<Void> release = new CompletableFuture<>();
        rig.fake.script(Reply.text("In time").after(release));
        Agent agent = rig.agent().build();
        var running = View.ASYNC.start(agent, "Hi");
        rig.fake.awaitRequest(0);

        var shutdown = rig.activeRuns.shutdown(Duration.ofHours(1)).toFuture();

        assertThat(failure(View.ASYNC.start(agent, "Late")).reason()).isEqualTo(FailureReason.SHUTTING_DOWN);
        assertThat(shutdown).isNotDone();
        release.complete(null);
        assertThat(get(running).text()).isEqualTo("In time");
        get(shutdown);
    }

    @Test
    void shutdownCancelsAndTracesWhatOutlastsIt() {
        rig.fake.script(Reply.hang());
        var run = View.ASYNC.start(rig.agent().build(), "Hi");
        rig.fake.awaitRequest(0);

        rig.activeRuns.shutdown(Duration.ofMillis(1)).block();

        assertThat(rig.traced(failure(run).runId())).endsWith("run_cancelled");
        rig.fake.awaitRequest(0).awaitClientClose();
    }

    record Delegate(Agent inner, CompletableFuture<AgentError> secondTry) {
        @ChaiTool(timeout = "2s")
        String ask() {
            try {
                return inner.generate("Inner").text();
            } catch (AgentError first) {
                Thread.interrupted();
                secondTry.complete(catchThrowableOfType(AgentError.class, () -> inner.generate("Again")));
                throw first;
            }
        }
    }

    @Test
    void aBlockingGenerateInsideAToolEndsWithThatToolsTimeout() throws Exception {
        Delegate delegate = new Delegate(rig.agent().name("inner").build(), new CompletableFuture<>());
        rig.fake.script(Reply.toolCall("ask", "{}"), Reply.hang(), Reply.text("Done."));
        var run = View.ASYNC.start(rig.agent().tools(delegate).build(), "Outer");
        rig.fake.awaitRequest(1);

        rig.pass(2000);

        rig.fake.awaitRequest(1).awaitClientClose();
        assertThat(get(delegate.secondTry).reason()).isEqualTo(FailureReason.CANCELLED);
        assertThat(rig.awaitEvent(RunEvent.RunCancelled.class, 0).run().parentRunId())
                .isEqualTo(get(run).runId());
        assertThat(rig.fake.requestCount()).isEqualTo(3);
    }

    record Detached(Agent inner) {
        @ChaiTool
        CompletableFuture<String> ask() {
            return inner.generateAsync("Inner").map(RunResult::text).toFuture();
        }
    }

    @Test
    void aRunBehindAToolsFutureEndsWithItsParent() {
        rig.fake.script(Reply.toolCall("ask", "{}"), Reply.hang());
        var run = View.ASYNC.start(
                rig.agent().tools(new Detached(rig.agent().build())).build(), "Outer");
        rig.fake.awaitRequest(1);

        run.cancel(true);

        rig.fake.awaitRequest(1).awaitClientClose();
        Rig.await(() -> rig.activeRuns.count() == 0);
    }
}
