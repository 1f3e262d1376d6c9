package dev.chai.agent;

import static dev.chai.Rig.failure;
import static dev.chai.Rig.get;
import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.Gate;
import dev.chai.Rig;
import dev.chai.View;
import dev.chai.Wire;
import dev.chai.conversation.ConversationStore;
import dev.chai.model.FailureReason;
import dev.chai.model.MemoryLimit;
import dev.chai.model.ModelEvent;
import dev.chai.model.ModelRequest;
import dev.chai.model.Part;
import dev.chai.observation.AgentObservationConvention;
import dev.chai.observation.AgentObservations;
import dev.chai.provider.HttpProvider;
import dev.chai.provider.Protocol;
import dev.chai.provider.ReplyReader;
import dev.chai.provider.RequestWriter;
import dev.chai.provider.openai.OpenAiChat;
import dev.chai.test.Reply;
import dev.chai.tool.ToolOutcome;
import dev.chai.tool.ToolPolicy;
import dev.chai.tool.Tools;
import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationHandler;
import io.micrometer.observation.ObservationRegistry;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** The clock stands still, so no timer can end these runs. */
class FatalErrorTest {

    record None() {}

    @AutoClose
    final Rig rig = new Rig();

    final MemoryLimit memory = new MemoryLimit(64 << 20);
    final Error fatal = new NoClassDefFoundError("com/acme/Missing");

    @AfterEach
    void everySlotIsFree() {
        Rig.await(() -> rig.activeRuns.count() == 0
                && rig.executor.stats().busyThreads() + rig.executor.stats().abandoned() == 0
                && memory.stats().usedBytes() == 0);
    }

    @ParameterizedTest
    @ValueSource(strings = {"thrown", "subscription", "scheduler", "delay", "signal", "future"})
    void aToolsErrorIsItsOutcome(String where) {
        Supplier<Object> body = () -> switch (where) {
            case "subscription" -> Mono.fromCallable(this::die);
            case "scheduler" -> Mono.fromCallable(this::die).subscribeOn(Schedulers.boundedElastic());
            case "delay" -> Mono.delay(Duration.ofMillis(1)).map(tick -> die());
            case "signal" -> Mono.error(fatal).publishOn(Schedulers.parallel());
            case "future" -> CompletableFuture.supplyAsync(this::die);
            default -> die();
        };
        rig.fake.script(Reply.toolCall("tool"), Reply.text("Sorry."));

        var unused = View.ASYNC.start(
                agent().tools(Tools.of("tool", "", None.class, (none, context) -> body.get()))
                        .build(),
                "Go");

        assertThat(rig.awaitEvent(RunEvent.ToolFailed.class, 0).outcome().cause())
                .isSameAs(fatal);
        assertThat(rig.results(1)).containsExactly("{\"error\":\"Tool \\\"tool\\\" failed.\"}");
    }

    @ParameterizedTest
    @ValueSource(strings = {"writer", "reader"})
    void anErrorInAProtocolFailsTheRunAndFreesTheConnection(String side) {
        Protocol real = new OpenAiChat();
        Protocol broken = proxy(
                Protocol.class,
                real,
                side,
                made -> side.equals("reader")
                        ? proxy(ReplyReader.class, made, "read", ignored -> die())
                        : proxy(RequestWriter.class, made, "settings", ignored -> die()));
        rig.fake.respond(request -> Reply.text("Hi"));
        try (HttpProvider provider =
                HttpProvider.builder("p", broken).baseUrl(rig.fake.baseUrl()).build()) {
            for (View view : View.values()) {
                assertFatal(
                        failure(view.start(agent().model(provider.model("m")).build(), "Hi")));
                Rig.await(() -> provider.poolStats().inFlight() == 0);
            }
        }
    }

    @Test
    void anErrorAsAModelIsSubscribedToEndsTheRunInAnyStep() {
        rig.fake.script(Reply.toolCall("tool"));
        var real = rig.model("fake", Wire.OPENAI_CHAT, rig.fake);
        Agent second = agent().model(
                        request -> request.messages().size() == 1 ? real.call(request) : Flux.defer(this::die))
                .tools(Tools.of("tool", "", None.class, (none, context) -> "ok"))
                .build();
        Agent first = agent().model(request -> Flux.defer(this::die)).build();

        assertFatal(failure(View.ASYNC.start(first, "Go")));
        assertFatal(failure(View.ASYNC.start(second, "Go")));
    }

    @Test
    void anErrorInASubscriberEndsItsRun() {
        rig.fake.script(Reply.text("One", "two").stallAfter(1));

        var run = agent().build().stream("Hi")
                .ofType(RunEvent.TextDelta.class)
                .map(delta -> die())
                .last()
                .toFuture();

        assertFatal(failure(run));
        rig.fake.awaitRequest(0).awaitClientClose();
    }

    @ParameterizedTest
    @ValueSource(strings = {"start", "watch", "handler"})
    void aResumedRunGoesOnWhenItsObserverThrows(String where) throws Exception {
        RunObserver.Watch watch = new RunObserver.Watch() {
            @Override
            public String traceId() {
                return die();
            }

            @Override
            public Flux<ModelEvent> modelCall(String model, ModelRequest request, Flux<ModelEvent> call) {
                return die();
            }

            @Override
            public Mono<ToolOutcome> toolCall(Part.ToolCall call, boolean known, Mono<ToolOutcome> work) {
                return die();
            }

            @Override
            public void end(RunEvent.Terminal event) {
                die();
            }
        };
        RunObserver observer =
                where.equals("handler") ? withFailingHandler() : (run, caller) -> where.equals("start") ? die() : watch;
        Gate refund = Gate.obedient("refund").with(new ToolPolicy(null, false, true, null));
        rig.fake.script(Reply.toolCall("refund"), Reply.text("Refunded."), Reply.text("Welcome."));
        try (ConversationStore store = ConversationStore.inMemory(
                1 << 20,
                new ConversationStore.Settings(
                        Duration.ofSeconds(30), Duration.ofSeconds(30), 1, InstantSource.fixed(Instant.EPOCH)))) {
            Agent agent = agent().store(store).tools(refund).observer(observer).build();
            RunResult<String> paused = agent.generate(RunRequest.of("Refund").conversation("c"));

            var resumed = agent.resumeAsync(
                            paused.runId(),
                            Decision.approve(paused.pendingApprovals().get(0).callId(), "staff"))
                    .toFuture();
            refund.awaitCall(0).finish("ok");

            assertThat(get(resumed).text()).isEqualTo("Refunded.");
            assertThat(agent.generate(RunRequest.of("Thanks").conversation("c")).text())
                    .isEqualTo("Welcome.");
        }
    }

    private static RunObserver withFailingHandler() {
        ObservationRegistry registry = ObservationRegistry.create();
        registry.observationConfig().observationHandler(new ObservationHandler<Observation.Context>() {
            @Override
            public void onStart(Observation.Context context) {
                if (!context.getName().equals("chai.model.call")) {
                    throw new IllegalStateException("At the start");
                }
            }

            @Override
            public void onStop(Observation.Context context) {
                throw new IllegalStateException("At the stop");
            }

            @Override
            public boolean supportsContext(Observation.Context context) {
                return true;
            }
        });
        return new AgentObservations(registry, new AgentObservationConvention());
    }

    private Agent.Builder agent() {
        return rig.agent().memoryLimit(memory);
    }

    @SuppressWarnings("TypeParameterUnusedInFormals")
    private <T> T die() {
        throw fatal;
    }

    private void assertFatal(AgentError error) {
        assertThat(error.reason()).isEqualTo(FailureReason.INTERNAL);
        assertThat(error).hasMessageContaining("com/acme/Missing").rootCause().isSameAs(fatal);
    }

    /** The target, with what one of its methods returns replaced. */
    private static <T> T proxy(Class<T> type, Object target, String name, UnaryOperator<Object> change) {
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, (proxy, method, args) -> {
            Object result = method.invoke(target, args);
            return method.getName().equals(name) ? change.apply(result) : result;
        }));
    }
}
