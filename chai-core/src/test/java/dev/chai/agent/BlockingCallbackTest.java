package dev.chai.agent;

import static dev.chai.Rig.failure;
import static dev.chai.Rig.get;
import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.BusyPools;
import dev.chai.Gate;
import dev.chai.Logged;
import dev.chai.Rig;
import dev.chai.View;
import dev.chai.Wire;
import dev.chai.conversation.ConversationStore;
import dev.chai.model.ChatModel;
import dev.chai.model.FailureReason;
import dev.chai.model.ModelEvent;
import dev.chai.provider.HttpProvider;
import dev.chai.test.Reply;
import dev.chai.tool.Tool;
import dev.chai.tool.ToolExecutor;
import dev.chai.tool.Tools;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** On Chai's real timers. What blocks here does so until the test ends, so nothing that waits for it can pass. */
class BlockingCallbackTest {

    private static final Duration SHORT = Duration.ofMillis(300);
    private static final int BLOCKERS = 40;

    record None() {}

    record Ticket(String title) {}

    @AutoClose
    final Rig rig = new Rig();

    @AutoClose
    final Logged log = new Logged();

    final CountDownLatch testEnded = new CountDownLatch(1);
    final AtomicInteger blocked = new AtomicInteger();
    ChatModel model;

    @BeforeEach
    void script() {
        model = rig.model("fake", Wire.OPENAI_CHAT, rig.fake);
        rig.fake.respond(request -> switch (request.lastUserText()) {
            case "hang" -> Reply.hang();
            case "typed" -> Reply.json(new Ticket("Lid"));
            case "tool" -> request.latestToolResults().isEmpty() ? Reply.toolCall("tool") : Reply.text("Done.");
            default -> Reply.text("Hel", "lo");
        });
    }

    @AfterEach
    void unblock() {
        testEnded.countDown();
    }

    @Test
    void callersThatFillBoundedElasticAllGetTheirConversationsAnswer() {
        try (ConversationStore store = ConversationStore.inMemory(1 << 20, ConversationStore.Settings.DEFAULT)) {
            Agent agent = agent().name("a").store(store).build();
            int callers = 3 * Schedulers.DEFAULT_BOUNDED_ELASTIC_SIZE;

            List<String> answers = Flux.range(0, callers)
                    .flatMap(
                            n -> Mono.fromCallable(() -> agent.generate(
                                                    RunRequest.of("Hi").conversation("c" + n))
                                            .text())
                                    .subscribeOn(Schedulers.boundedElastic()),
                            callers)
                    .collectList()
                    .block(Duration.ofSeconds(30));

            assertThat(answers).hasSize(callers).containsOnly("Hello");
        }
    }

    @Test
    void aFirstCallItsTokenItsStoreAndACancelCallbackNeedNoSharedPool() throws Exception {
        CompletableFuture<Boolean> callback = new CompletableFuture<>();
        Tool tool = Tools.of("tool", "", None.class, (none, context) -> {
            context.onCancel(() -> callback.complete(true));
            return callback.join();
        });
        try (BusyPools busy = new BusyPools();
                ConversationStore store = ConversationStore.inMemory(1 << 20, ConversationStore.Settings.DEFAULT);
                HttpProvider provider = Wire.OPENAI_CHAT
                        .provider("own", rig.fake)
                        .apiKey(null)
                        .credential(() -> "token")
                        .build()) {
            Agent agent = agent().model(provider.model("m"))
                    .name("a")
                    .store(store)
                    .tools(tool)
                    .toolTimeout(SHORT)
                    .build();

            get(View.STREAM.start(agent, RunRequest.of("tool").conversation("c"), String.class));

            assertThat(get(callback)).isTrue();
            assertThat(get(store.messages("a", "c", 1).toFuture())).hasSize(4);
        }
    }

    @Test
    void cancelHooksOfMonoToolsDelayNoTimeout() throws Exception {
        Tool tool =
                Tools.of("tool", "", None.class, (none, context) -> Mono.never().doOnCancel(this::block));
        Agent agent = agent().tools(tool).toolTimeout(SHORT).build();

        for (Future<?> run : many(() -> View.ASYNC.start(agent, "tool"))) {
            get(run);
        }

        assertOthersAreUnharmed();
    }

    @Test
    void errorHandlersDelayNoTimeout() throws Exception {
        Agent agent = agent().modelTimeout(SHORT).build();

        many(() -> agent.generateAsync("hang").doOnError(error -> block()).toFuture());

        assertOthersAreUnharmed();
    }

    @Test
    void aModelsOwnCancelHookDelaysNoOtherTimeout() throws Exception {
        Agent agent = agent().model(request -> Flux.<ModelEvent>never().doOnCancel(this::block))
                .modelTimeout(SHORT)
                .build();

        many(() -> View.ASYNC.start(agent, "Hi"));

        assertOthersAreUnharmed();
    }

    @Test
    void aSubscriberFreezesNoOtherStreamAndIsNamed() throws Exception {
        Agent agent = agent().build();

        many(() -> agent.stream("Hi")
                .ofType(RunEvent.TextDelta.class)
                .doOnNext(delta -> block())
                .last()
                .toFuture());

        assertOthersAreUnharmed();
        assertThat(log.await("subscriber has blocked")).contains("aSubscriberFreezesNoOtherStreamAndIsNamed");
    }

    @Test
    void aListenerDelaysNeitherItsOwnRunNorItsCallerAndIsNamed() throws Exception {
        class Audit implements RunListener {
            @Override
            public void onEvent(RunEvent event) {
                block();
            }
        }
        Agent agent = agent().listener(new Audit())
                .modelTimeout(Duration.ofSeconds(2))
                .build();

        for (Future<?> run : many(() -> View.GENERATE.start(agent, "hang"))) {
            assertThat(failure(run).reason()).isEqualTo(FailureReason.MODEL_TIMEOUT);
        }

        assertOthersAreUnharmed();
        assertThat(log.await(Audit.class.getName() + " has blocked")).contains("Audit.onEvent");
    }

    @Test
    void aShutdownWaitsForAListenerThatIsBehind() throws Exception {
        agent().listener(event -> block()).build().generate("Hi");
        var shutdown = rig.activeRuns.shutdown(Duration.ofMinutes(1)).toFuture();
        assertThat(shutdown).isNotDone();

        testEnded.countDown();

        get(shutdown);
        assertThat(blocked).hasValue(4);
    }

    @Test
    void aStreamThatIsReadSlowlyStillSignalsOnItsOwnThreads() {
        List<String> threads = agent().build().stream("Hi")
                .map(event -> Thread.currentThread().getName())
                .delayElements(Duration.ofMillis(20))
                .collectList()
                .block();

        assertThat(threads).allMatch(name -> name.startsWith("chai-subscriber"));
    }

    @Test
    void aSubAgentAnswersWhileAllSubscriberThreadsAreBlocked() {
        Agent failing = agent().model(request -> Flux.error(new IllegalStateException()))
                .build();
        for (int i = 0; i < 1000; i++) {
            failing.generateAsync("Hi").subscribe(result -> {}, error -> block());
        }
        Rig.await(() -> blocked.get() == 1000);
        rig.fake.script(Reply.toolCall("child", "{\"task\":\"Hi\"}"));

        agent().tools(agent().name("child").build().asTool("Greets")).build().generate("Hi");

        assertThat(rig.results(2)).containsExactly("Hello");
    }

    @Test
    void aListenerHasHadEveryEventInOrderWhenTheCallerHearsOfTheEnd() {
        List<String> types = new ArrayList<>();

        rig.agent().listener(event -> types.add(event.type())).build().generate("Hi");

        assertThat(types).containsExactly("run_started", "model_started", "model_completed", "run_completed");
    }

    @Test
    void stuckToolsLeaveGuardrailsAndValidationTheirThreads() throws Exception {
        try (ToolExecutor two = new ToolExecutor(2, 0, false)) {
            for (Gate stuck : List.of(Gate.obedient("tool"), Gate.obedient("tool"))) {
                var unused = View.ASYNC.start(
                        rig.agent().toolExecutor(two).tools(stuck).build(), "tool");
                stuck.awaitCall(0);
            }
            Agent agent = rig.agent()
                    .toolExecutor(two)
                    .guardrail(Guardrail.of("passes", Guardrail.Stage.INPUT, subject -> Guardrail.Verdict.pass()))
                    .build();

            assertThat(agent.generate("typed", Ticket.class).output()).isEqualTo(new Ticket("Lid"));
        }
    }

    @Test
    void aCheckThatGetsNoThreadIsAnOverloadAndNoRejection() {
        CompletableFuture<Guardrail.Verdict> never = new CompletableFuture<>();
        Agent agent = rig.agent()
                .guardrail(Guardrail.of("stuck", Guardrail.Stage.INPUT, subject -> {
                    if (subject.text().equals("late")) {
                        block();
                    } else {
                        blocked.incrementAndGet();
                    }
                    return never.join();
                }))
                .build();
        for (int i = 0; i < 100; i++) {
            var unused = View.ASYNC.start(agent, "Hi");
        }
        Rig.await(() -> blocked.get() == 100);
        var waiting = View.ASYNC.start(agent, "Hi");

        rig.pass(10_000);

        assertThat(failure(waiting).reason()).isEqualTo(FailureReason.OVERLOADED);
        assertThat(rig.executor.stats().abandoned()).isEqualTo(100);
        assertThat(rig.executor.abandoned()).allMatch(check -> check.tool().equals("stuck"));

        // This one gets its thread with a second left.
        var late = View.ASYNC.start(agent, "late");
        rig.pass(9000);
        never.complete(Guardrail.Verdict.pass());
        Rig.await(() -> blocked.get() == 101);
        rig.pass(1000);
        assertThat(failure(late).reason()).isEqualTo(FailureReason.OVERLOADED);
    }

    private Agent.Builder agent() {
        return Agent.builder().model(model).activeRuns(rig.activeRuns).toolExecutor(rig.executor);
    }

    private void block() {
        blocked.incrementAndGet();
        BusyPools.hold(testEnded);
    }

    private static List<Future<?>> many(Supplier<Future<?>> start) {
        List<Future<?>> runs = new ArrayList<>();
        for (int i = 0; i < BLOCKERS; i++) {
            runs.add(start.get());
        }
        return runs;
    }

    /** A stream on the same event loop ends, a timeout fires, and every timed-out socket is closed. */
    private void assertOthersAreUnharmed() throws Exception {
        Rig.await(() -> blocked.get() >= BLOCKERS);
        assertThat(get(View.STREAM.start(agent().build(), "Hi")).text()).isEqualTo("Hello");
        assertThat(failure(View.ASYNC.start(agent().modelTimeout(SHORT).build(), "hang"))
                        .reason())
                .isEqualTo(FailureReason.MODEL_TIMEOUT);
        Rig.await(() -> rig.fake.openCalls() == 0);
    }
}
