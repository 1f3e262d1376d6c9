package dev.chai.agent;

import static dev.chai.Rig.failure;
import static dev.chai.Rig.get;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.chai.Rig;
import dev.chai.View;
import dev.chai.model.FailureReason;
import dev.chai.model.Limit;
import dev.chai.model.Message;
import dev.chai.model.ModelEvent;
import dev.chai.model.ModelOptions;
import dev.chai.model.Part;
import dev.chai.model.ToolChoice;
import dev.chai.test.Reply;
import dev.chai.tool.ChaiTool;
import jakarta.validation.constraints.Pattern;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

class LoopTest {

    @AutoClose
    final Rig rig = new Rig();

    final Counter counter = new Counter();

    static class Counter {
        final AtomicInteger calls = new AtomicInteger();

        @ChaiTool
        int count() {
            return calls.incrementAndGet();
        }
    }

    @Test
    void theStepLimitRunsNoCallWhoseResultWouldGoUnsentAndLeavesValidHistory() {
        rig.fake.respond(request -> Reply.toolCall("count", "{}"));
        Agent agent = rig.agent().tools(counter).build();

        AgentError error = failure(View.ASYNC.start(agent, "Loop"));

        assertThat(error.reason()).isEqualTo(FailureReason.LIMIT_REACHED);
        assertThat(error.limit()).isEqualTo(new Limit.Value(Limit.MAX_STEPS, 20));
        assertThat(rig.fake.requestCount()).isEqualTo(20);
        assertThat(counter.calls).hasValue(19);

        rig.fake.script(Reply.text("Fine."));
        assertThat(agent.generate(RunRequest.of("Stop").history(error.messages()))
                        .text())
                .isEqualTo("Fine.");
        assertThat(rig.fake.awaitRequest(20).toolResults()).hasSize(20);
    }

    @Test
    void aStepThatWouldPassTheToolCallLimitRunsNoneOfItsCalls() {
        rig.fake.respond(request -> Reply.toolCall("count", "{}").andToolCall("count", "{}"));

        AgentError error = failure(
                View.ASYNC.start(rig.agent().tools(counter).maxToolCalls(3).build(), "Loop"));

        assertThat(error).hasMessageContaining("max-tool-calls of 3");
        assertThat(counter.calls).hasValue(2);
    }

    @Test
    void theTokenLimitStopsARunThatNeedsMoreButKeepsAWholeAnswer() {
        Agent agent = rig.agent().tools(counter).maxTotalTokens(100).build();
        Reply call = Reply.toolCall("count", "{}").withUsage(50, 10);
        rig.fake.script(call, call, Reply.text("Long").withUsage(90, 90));

        AgentError error = failure(View.ASYNC.start(agent, "Loop"));

        assertThat(error.limit()).isEqualTo(new Limit.Value(Limit.MAX_TOTAL_TOKENS, 100));
        assertThat(error.usage().totalTokens()).isEqualTo(120);
        assertThat(counter.calls).hasValue(1);
        assertThat(agent.generate("Once").text()).isEqualTo("Long");
    }

    @Test
    void missingUsageIsUnknownAndNotZero() {
        rig.fake.script(Reply.text("Hi").withoutUsage());

        assertThat(rig.agent().build().generate("Hi").usage().totalTokens()).isNull();
    }

    @Test
    void thousandsOfStepsDoNotOverflowTheStack() {
        Message call = new Message(Message.Role.ASSISTANT, List.of(new Part.ToolCall("c", "missing", "{}")));
        Agent agent = Agent.builder()
                .model(request -> Flux.just(
                        new ModelEvent.Completed(request.messages().size() < 10_000 ? call : Message.assistant("End"))))
                .maxSteps(6000)
                .maxToolCalls(6000)
                .build();

        assertThat(agent.generate("Go").text()).isEqualTo("End");
    }

    @Test
    void aModelThatThrowsOrEndsEarlyFailsTheRunWithAReason() {
        Agent throwing = Agent.builder()
                .model(request -> {
                    throw new IllegalStateException("broken");
                })
                .build();
        Agent early = Agent.builder()
                .model(request -> Flux.just(new ModelEvent.TextDelta("Half")))
                .build();

        assertThat(failure(View.ASYNC.start(throwing, "Hi")).reason()).isEqualTo(FailureReason.INTERNAL);
        AgentError error = failure(View.ASYNC.start(early, "Hi"));
        assertThat(error.reason()).isEqualTo(FailureReason.INVALID_REPLY);
        assertThat(error.partialText()).isEqualTo("Half");
    }

    @Test
    void aListenerThatThrowsCannotFailARun() {
        rig.fake.script(Reply.text("Hi"));
        Agent agent = rig.agent()
                .listener(event -> {
                    throw new AssertionError("listener");
                })
                .build();

        assertThat(agent.generate("Hi").text()).isEqualTo("Hi");
    }

    @Test
    void generateOnAnEventLoopIsRefusedBeforeAnythingIsSent() {
        Agent agent = rig.agent().build();

        assertThatIllegalStateException()
                .isThrownBy(() -> Mono.fromCallable(() -> agent.generate("Hi"))
                        .subscribeOn(Schedulers.parallel())
                        .block())
                .withMessageContaining("generateAsync");
        assertThat(rig.events).isEmpty();
        assertThat(rig.fake.requestCount()).isZero();
    }

    @Test
    void eachSubscriptionIsItsOwnRunAndNothingStartsWithoutOne() throws Exception {
        rig.fake.respond(request -> Reply.text("Hi"));
        Mono<RunResult<String>> answer = rig.agent().build().generateAsync("Hi");
        assertThat(rig.events).isEmpty();

        assertThat(get(answer.toFuture()).runId())
                .isNotEqualTo(get(answer.toFuture()).runId());
    }

    @Test
    void aRequestOverridesOnlyWhatItSets() {
        rig.fake.script(Reply.text("Hi"));
        Agent agent = rig.agent()
                .instructions("Agent's")
                .options(new ModelOptions(0.5, 100, null))
                .modelTimeout(Duration.ofSeconds(1))
                .maxSteps(7)
                .build();

        agent.generate(RunRequest.of("Hi")
                .instructions("Request's")
                .options(new ModelOptions(0.25, null, null))
                .modelTimeout(Duration.ofSeconds(9)));

        assertThat(rig.fake.awaitRequest(0).instructions()).isEqualTo("Request's");
        assertThat(rig.fake.awaitRequest(0).body()).contains("\"temperature\":0.25", "tokens\":100");
        assertThat(rig.awaitEvent(RunEvent.RunStarted.class, 0).limits().toMap())
                .containsEntry(Limit.MODEL_TIMEOUT, 9000L)
                .containsEntry(Limit.MAX_STEPS, 7L)
                .containsEntry(Limit.TOOL_TIMEOUT, 30_000L)
                .doesNotContainKey(Limit.IDLE_TIMEOUT);
    }

    @Test
    void aRequiredToolIsRequiredInTheFirstStepOnly() {
        rig.fake.script(Reply.toolCall("count", "{}"), Reply.text("One."));

        rig.agent().tools(counter).build().generate(RunRequest.of("Count").toolChoice(ToolChoice.tool("count")));

        assertThat(rig.fake.awaitRequest(0).json().path("tool_choice").toString())
                .contains("count");
        assertThat(rig.fake.awaitRequest(1).json().path("tool_choice").toString())
                .doesNotContain("count");
    }

    @Test
    void forbiddenToolsDoNotRunEvenIfTheModelCallsThem() {
        rig.fake.script(Reply.toolCall("count", "{}"), Reply.text("Sorry."));

        rig.agent().tools(counter).build().generate(RunRequest.of("Count").toolChoice(ToolChoice.NONE));

        assertThat(counter.calls).hasValue(0);
        assertThat(rig.results(1).get(0)).contains("may not be called");
    }

    @Test
    void mistakesAreRefusedAtOnce() {
        Message open = new Message(Message.Role.ASSISTANT, List.of(new Part.ToolCall("c1", "count", "{}")));
        Agent agent = rig.agent().tools(counter).build();

        assertThatIllegalArgumentException()
                .isThrownBy(() -> RunRequest.of(" "))
                .withMessageContaining("blank");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> RunRequest.of("Hi").history(List.of(Message.user("a"), open)))
                .withMessageContaining("[c1]");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> agent.generate(RunRequest.of("Hi").toolChoice(ToolChoice.tool("other"))))
                .withMessageContaining("\"other\"");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Agent.builder().modelTimeout(Duration.ZERO))
                .withMessageContaining("model-timeout");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> rig.agent().tools(counter, new Counter()).build())
                .withMessageContaining("Two tools are named \"count\"");
        assertThatIllegalStateException()
                .isThrownBy(() -> Agent.builder().build())
                .withMessageContaining("no model");
    }

    @Test
    void aStepOfUnknownUsageMakesTheTotalUnknown() {
        rig.fake.script(
                Reply.toolCall("count", "{}").withoutUsage(), Reply.text("Hi").withUsage(5, 5));

        assertThat(rig.agent().tools(counter).build().generate("Hi").usage().totalTokens())
                .isNull();
    }

    record Word(@Pattern(regexp = "([a-z]|_)*") String text) {}

    @Test
    void aJvmErrorInAModelOrAValidatorEndsTheRunAtOnce() {
        Agent broken = rig.agent()
                .model(request -> {
                    throw new NoClassDefFoundError("Gone");
                })
                .build();
        rig.fake.script(Reply.text("{\"text\":\"" + "a".repeat(200_000) + "\"}"));

        assertThat(failure(View.GENERATE.start(broken, "Hi"))).hasRootCauseInstanceOf(NoClassDefFoundError.class);
        assertThat(failure(View.ASYNC.start(rig.agent().build(), RunRequest.of("Hi"), Word.class)))
                .hasRootCauseInstanceOf(StackOverflowError.class);
        assertThat(rig.activeRuns.count()).isZero();
    }

    @Test
    void timeoutsFireWhileTheApplicationKeepsReactorsSchedulerBusy() {
        CompletableFuture<Void> release = new CompletableFuture<>();
        try {
            for (int i = 0; i < Schedulers.DEFAULT_POOL_SIZE; i++) {
                Schedulers.parallel().schedule(release::join);
            }
            Agent agent = Agent.builder()
                    .model(request -> Flux.never())
                    .modelTimeout(Duration.ofMillis(1))
                    .build();

            assertThat(failure(View.ASYNC.start(agent, "Hi")).reason()).isEqualTo(FailureReason.MODEL_TIMEOUT);
        } finally {
            release.complete(null);
        }
    }
}
