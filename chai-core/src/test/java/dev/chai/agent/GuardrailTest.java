package dev.chai.agent;

import static dev.chai.Rig.failure;
import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.Rig;
import dev.chai.View;
import dev.chai.agent.Guardrail.Stage;
import dev.chai.agent.Guardrail.Verdict;
import dev.chai.conversation.ConversationStore;
import dev.chai.model.FailureReason;
import dev.chai.model.Limit;
import dev.chai.model.Message;
import dev.chai.test.Reply;
import dev.chai.tool.ChaiTool;
import dev.chai.trace.InMemoryTraceRepository;
import dev.chai.trace.TraceRecorder;
import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.function.Function;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class GuardrailTest {

    @AutoClose
    final Rig rig = new Rig();

    @AutoClose
    final ConversationStore store = ConversationStore.inMemory(
            1 << 20,
            new ConversationStore.Settings(
                    Duration.ofSeconds(30), Duration.ofSeconds(30), 1, InstantSource.fixed(Instant.EPOCH)));

    final Bank bank = new Bank();

    static class Bank {
        final List<Integer> paid = new CopyOnWriteArrayList<>();

        @ChaiTool
        String pay(int amount) {
            paid.add(amount);
            return "paid";
        }

        @ChaiTool(requiresApproval = true)
        String refund(int amount) {
            return pay(-amount);
        }
    }

    @Test
    void rewritesChainInOrderAndAreWhatTheModelTheCallerAndTheStoreGet() {
        rig.fake.script(Reply.text("Your ", "secret"));
        Agent agent = agent(
                        Stage.INPUT, subject -> Verdict.rewrite(subject.text().replace("4111", "card")))
                .guardrail(Guardrail.of(
                        "second",
                        Stage.INPUT,
                        subject -> Verdict.rewrite(
                                subject.text().replace("card", subject.context().get("mask")))))
                .guardrail(Guardrail.of(
                        "out",
                        Stage.OUTPUT,
                        subject -> Verdict.rewrite(subject.text().replace("secret", "***"))))
                .build();

        RunResult<String> result =
                agent.generate(RunRequest.of("Use 4111").context("mask", "#").conversation("c"));

        assertThat(rig.fake.awaitRequest(0).lastUserText()).isEqualTo("Use #");
        assertThat(result.text()).isEqualTo("Your ***");
        assertThat(store.messages("agent", "c", 1).block())
                .extracting(Message::text)
                .containsExactly("Use #", "Your ***");
        assertThat(rig.entries(result.runId()).get(1))
                .containsEntry("type", "guardrail_checked")
                .containsEntry("stage", "input")
                .containsEntry("verdict", "rewrite")
                .containsKey("runMs");
    }

    @Test
    void listenersAndTracesSeeOnlyTheInputThatTheLastGuardrailPassed() {
        rig.fake.script(Reply.text("Done."));
        TraceRecorder traces = new TraceRecorder(new InMemoryTraceRepository(10, 1 << 20), true);
        Agent agent = agent(
                        Stage.INPUT, subject -> Verdict.rewrite(subject.text().replace("Use", "Try")))
                .guardrail(Guardrail.of(
                        "cards",
                        Stage.INPUT,
                        subject -> subject.text().contains("bad")
                                ? Verdict.reject("No")
                                : Verdict.rewrite(subject.text().replace("4111", "[card]"))))
                .listener(traces)
                .build();

        String runId = agent.generate("Use 4111").runId();
        AgentError rejected = failure(agent.generateAsync("Use bad 4111").toFuture());

        assertThat(rig.events(RunEvent.RunStarted.class))
                .extracting(started -> started.input().text())
                .containsExactly("Try [card]", "");
        assertThat(rig.events.get(0)).isInstanceOf(RunEvent.RunStarted.class);
        assertThat(traces.find(runId).entries().get(0)).containsEntry("input", "Try [card]");
        assertThat(List.of(
                                rig.events,
                                rejected.messages(),
                                traces.find(rejected.runId()).entries())
                        .toString())
                .doesNotContain(" 4111");
    }

    @Test
    void aRejectionAnExceptionOrNoVerdictStopsTheInput() {
        List<Function<Guardrail.Subject, Verdict>> checks = List.of(
                subject -> Verdict.reject("Off topic"),
                subject -> {
                    throw new IllegalStateException("down");
                },
                subject -> null);

        for (var check : checks) {
            AgentError error =
                    failure(View.ASYNC.start(agent(Stage.INPUT, check).build(), "Hi"));
            assertThat(error.reason()).isEqualTo(FailureReason.GUARDRAIL_REJECTED);
            assertThat(error.getMessage()).contains("\"rule\"").containsAnyOf("Off topic", "its check failed");
        }
        assertThat(rig.fake.requestCount()).isZero();
    }

    @Test
    void aSlowCheckIsInterruptedAndRejects() {
        CountDownLatch started = new CountDownLatch(1);
        Guardrail slow = new Guardrail() {
            @Override
            public Stage stage() {
                return Stage.INPUT;
            }

            @Override
            public Verdict check(Subject subject) throws InterruptedException {
                started.countDown();
                new CountDownLatch(1).await();
                return Verdict.pass();
            }
        };
        var run = View.ASYNC.start(rig.agent().guardrail(slow).build(), "Hi");
        Rig.await(() -> started.getCount() == 0);

        rig.pass(10_000);

        assertThat(failure(run).limit()).isEqualTo(new Limit.Value(Limit.GUARDRAIL_TIMEOUT, 10_000));
        assertThat(rig.entries(failure(run).runId()).get(1))
                .containsEntry("verdict", "fail")
                .containsKey("stack");
        Rig.await(() -> rig.executor.stats().busyThreads() == 0);
    }

    @Test
    void aToolCallIsRewrittenOrRejectedBeforeItRunsOrIsApproved() {
        rig.fake.script(
                Reply.toolCall("pay", "{\"amount\":900}")
                        .andToolCall("pay", "{\"amount\":666}")
                        .andToolCall("refund", "{\"amount\":900}"),
                Reply.text("Done."));
        Agent agent = agent(
                        Stage.TOOL_CALL,
                        subject -> subject.text().contains("666")
                                ? Verdict.reject("Not that much")
                                : Verdict.rewrite(subject.text().replace("900", "100")))
                .build();

        RunResult<String> paused = agent.generate("Pay");
        assertThat(paused.pendingApprovals().get(0).arguments()).isEqualTo("{\"amount\":100}");
        agent.resume(
                paused.runId(),
                Decision.approve(paused.pendingApprovals().get(0).callId(), "staff"));

        assertThat(bank.paid).containsExactly(100, -100);
        assertThat(rig.results(1).get(1)).contains("Not that much");
    }

    @Test
    void streamedTextIsHeldBackUntilItHasPassed() throws Exception {
        CompletableFuture<Verdict> verdict = new CompletableFuture<>();
        rig.fake.script(
                Reply.text("aside").andToolCall("pay", "{\"amount\":1}"),
                Reply.text("fine ", "words").withReasoning("thought"));
        var run =
                View.STREAM.start(agent(Stage.OUTPUT, subject -> verdict.join()).build(), "Hi");
        rig.awaitEvent(RunEvent.ModelCompleted.class, 1);
        assertThat(rig.events.toString()).doesNotContain("aside", "words", "thought");

        verdict.complete(Verdict.pass());

        assertThat(Rig.get(run).text()).isEqualTo("fine words");
        assertThat(Rig.get(run).messages().toString()).doesNotContain("aside");
        assertThat(rig.events(RunEvent.TextDelta.class))
                .extracting(RunEvent.TextDelta::text)
                .containsExactly("fine words");
    }

    @Test
    void rejectedOrUnfinishedOutputReachesNobody() {
        rig.fake.script(Reply.text("forbidden"), Reply.text("forbidden").truncated());
        Agent agent = agent(Stage.OUTPUT, subject -> Verdict.reject("No")).build();

        for (int i = 0; i < 2; i++) {
            AgentError error =
                    failure(View.STREAM.start(agent, RunRequest.of("Hi").conversation("c"), String.class));
            assertThat(rig.events(RunEvent.ModelFailed.class))
                    .allMatch(failed -> failed.failure().details().partialText().isEmpty());
            assertThat(error.partialText() + error.messages() + rig.events).doesNotContain("forbidden");
        }
        assertThat(store.messages("agent", "c", 5).block()).isEmpty();
    }

    private Agent.Builder agent(Stage stage, Function<Guardrail.Subject, Verdict> check) {
        return rig.agent().store(store).tools(bank).guardrail(Guardrail.of("rule", stage, check));
    }
}
