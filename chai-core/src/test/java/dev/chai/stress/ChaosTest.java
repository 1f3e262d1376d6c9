package dev.chai.stress;

import static org.assertj.core.api.Assertions.assertThat;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.classic.spi.ThrowableProxyUtil;
import ch.qos.logback.core.AppenderBase;
import com.zaxxer.hikari.HikariDataSource;
import dev.chai.BusyPools;
import dev.chai.Database;
import dev.chai.Rig;
import dev.chai.SlowDatabase;
import dev.chai.Wire;
import dev.chai.agent.ActiveRuns;
import dev.chai.agent.Agent;
import dev.chai.agent.AgentError;
import dev.chai.agent.Guardrail;
import dev.chai.agent.RunEvent;
import dev.chai.agent.RunRequest;
import dev.chai.conversation.ConversationStore;
import dev.chai.internal.threads.Threads;
import dev.chai.mcp.McpServer;
import dev.chai.mcp.ScriptedServer;
import dev.chai.model.FailureReason;
import dev.chai.model.MemoryLimit;
import dev.chai.provider.HttpProvider;
import dev.chai.resilience.BreakerSettings;
import dev.chai.resilience.RetrySettings;
import dev.chai.test.FakeProvider;
import dev.chai.test.Reply;
import dev.chai.tool.ToolExecutor;
import dev.chai.trace.InMemoryTraceRepository;
import dev.chai.trace.TraceRecorder;
import io.netty.buffer.ByteBufAllocator;
import java.nio.file.Path;
import java.time.Duration;
import java.time.InstantSource;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.slf4j.LoggerFactory;
import reactor.blockhound.BlockHound;
import reactor.core.Disposable;
import reactor.core.Disposables;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.NonBlocking;
import reactor.core.scheduler.Scheduler;
import reactor.netty.DisposableServer;

/**
 * Every fault at once, on real time: of models, tools, MCP, guardrails and the database, with callbacks that block and
 * with the shared pools full. The seed fixes each run's faults, though not how threads interleave. The stress
 * JVM has a 256 MB heap and paranoid leak detection.
 */
@Tag("stress")
class ChaosTest {

    private static final int RUNS = Integer.getInteger("chai.chaos.runs", 1500);
    private static final long SEED = Long.getLong("chai.chaos.seed", 1);
    private static final int AT_ONCE = 50;

    /** A failure may wait 250 ms for the store and 250 ms for its listeners. The rest is for a busy machine. */
    private static final long MARGIN_MILLIS = 1200;

    private static final int RUNS_BETWEEN_STALLS = 2500;

    final Queue<String> violations = new ConcurrentLinkedQueue<>();
    final Set<String> unfinished = ConcurrentHashMap.newKeySet();
    final Map<String, Integer> tally = new ConcurrentSkipListMap<>();
    final AtomicInteger callersAnswered = new AtomicInteger();
    final Chaos chaos = new Chaos(SEED, this::violation);
    final ActiveRuns active = new ActiveRuns();

    @AutoClose
    final FakeProvider fake = FakeProvider.start().respond(chaos::reply);

    @AutoClose
    final ToolExecutor tools = new ToolExecutor(24, 16, false);

    private final CountedTimers timers = new CountedTimers();

    @AutoClose
    final HikariDataSource pool = Database.H2.create();

    final SlowDatabase database = new SlowDatabase(pool);
    final ConversationStore store = ConversationStore.jdbc(
            database,
            new ConversationStore.Settings(Duration.ofMillis(1500), Duration.ofSeconds(6), 4, InstantSource.system()));

    @AutoClose("disposeNow")
    final DisposableServer mcpServer = new ScriptedServer(false, Path.of("no-journal")).listen();

    final MemoryLimit memory = new MemoryLimit(Runtime.getRuntime().maxMemory() / 2);
    volatile boolean warm;
    final AtomicLong latestMillis = new AtomicLong();
    volatile CompletableFuture<Void> databaseUp = CompletableFuture.completedFuture(null);

    @AutoClose("shutdownNow")
    final ExecutorService callers = Executors.newCachedThreadPool();

    /** Chai's own timers, of which this counts those that have neither fired nor been cancelled. */
    private static final class CountedTimers implements Scheduler {
        final Set<Object> pending = ConcurrentHashMap.newKeySet();

        @Override
        public Disposable schedule(Runnable task) {
            return Threads.ENGINE.schedule(task);
        }

        @Override
        public Disposable schedule(Runnable task, long delay, TimeUnit unit) {
            Object token = new Object();
            pending.add(token);
            Runnable counted = () -> {
                pending.remove(token);
                task.run();
            };
            return Disposables.composite(Threads.ENGINE.schedule(counted, delay, unit), () -> pending.remove(token));
        }

        @Override
        public Worker createWorker() {
            return Threads.ENGINE.createWorker();
        }
    }

    @Test
    void everyRunEndsOnceAndLeavesNothingBehind() {
        McpServer mcp = ScriptedServer.overHttp("mcp", mcpServer.port())
                .tools(List.of("echo", "hang"))
                .startupTimeout(Duration.ofSeconds(5))
                .connect();
        List<HttpProvider> providers = Stream.of(Wire.values())
                .map(wire -> wire.provider(wire.name(), fake)
                        .maxReplySize(64 * 1024)
                        .maxIdleTime(Duration.ofMillis(500))
                        .build())
                .toList();
        List<Agent> agents = agents(providers, mcp);
        watchLogsAndEventLoops();

        warmUp(agents);

        database.before = sql -> databaseUp.join();
        try (BusyPools busy = new BusyPools()) {
            Flux.range(0, RUNS).flatMap(n -> run(agents, n), AT_ONCE).blockLast(Duration.ofHours(1));
        }

        Rig.await(() -> unfinished.isEmpty() && active.count() == 0);
        Rig.await(() -> tools.stats().busyThreads()
                        + tools.stats().queued()
                        + tools.stats().abandoned()
                == 0);
        // Every timer is either cancelled or due within a second; a run timeout left behind would stay for an hour.
        Rig.await(() -> timers.pending.isEmpty() && memory.stats().usedBytes() == 0);
        Rig.await(() -> fake.openCalls() == 0 && fake.openConnections() == 0);
        assertThat(providers).allMatch(provider -> provider.poolStats().inFlight() == 0);
        providers.forEach(HttpProvider::close);
        mcp.close();
        store.close();
        assertThat(pool.getHikariPoolMXBean().getActiveConnections()).isZero();
        for (int i = 0; i < 3; i++) {
            System.gc();
            ByteBufAllocator.DEFAULT.buffer().release();
        }
        System.out.println("Chaos with seed " + SEED + ", " + RUNS + " runs: " + tally + ", " + chaos.blocks
                + " callbacks blocked, heard at most " + latestMillis + "ms late");

        assertThat(violations).isEmpty();
        fake.verify();
        assertThat(callersAnswered).hasValue(RUNS);
        assertThat(tally)
                .containsKeys("run_completed", "run_failed", "run_cancelled", "model_retried", "model_fallback")
                .containsKeys("tool_timed_out", "tool_finished_late", "tool_failed")
                .containsKeys(
                        "guardrail_checked",
                        "GUARDRAIL_REJECTED",
                        "RUN_TIMEOUT",
                        "STORE_FAILED",
                        "mcp_echo",
                        "mcp_hang");
        assertThat(chaos.blocks).hasPositiveValue();
        assertThat(chaos.repeats).hasPositiveValue();
    }

    private List<Agent> agents(List<HttpProvider> providers, McpServer mcp) {
        TraceRecorder traces = new TraceRecorder(new InMemoryTraceRepository(1000, 32 << 20), true);
        List<Agent> agents = new ArrayList<>();
        for (int i = 0; i < providers.size(); i++) {
            Agent.Builder builder = Agent.builder();
            for (Guardrail.Stage stage : List.of(Guardrail.Stage.values()).subList(0, i)) {
                builder.guardrail(Guardrail.of(
                        stage.name(), stage, subject -> warm ? chaos.check(subject) : Guardrail.Verdict.pass()));
            }
            agents.add(builder.name("agent")
                    .store(store)
                    .memoryLimit(memory)
                    .guardrailTimeout(Duration.ofMillis(300))
                    .model(providers.get(i).model("m"))
                    .fallbackModels(providers.get((i + 1) % providers.size()).model("spare"))
                    .tools(chaos, mcp.tools())
                    .modelTimeout(Duration.ofMillis(400))
                    .toolTimeout(Chaos.TOOL_TIMEOUT)
                    .runTimeout(Duration.ofHours(1))
                    .maxSteps(6)
                    .retry(new RetrySettings(2, Duration.ofMillis(2), Duration.ofMillis(10)))
                    .breaker(new BreakerSettings(null, 5, Duration.ofMillis(20)))
                    .scheduler(timers)
                    .toolExecutor(tools)
                    .activeRuns(active)
                    .listener(traces)
                    .listener(this::check)
                    .listener(
                            event -> chaos.sometimesBlock(event instanceof RunEvent.ModelStarted ? event.runId() : "a"))
                    .build());
        }
        return agents;
    }

    /** Loading classes takes longer than these timeouts, and would fail every run before its first tool call. */
    private void warmUp(List<Agent> agents) {
        Duration patient = Duration.ofMinutes(1);
        for (int i = 0; i < 25 * agents.size(); i++) {
            fake.script(Reply.toolCall("quick", "{\"n\":0}"), Reply.text(Chaos.ANSWER));
            RunRequest request = RunRequest.of("Warm up")
                    .modelTimeout(patient)
                    .toolTimeout(patient)
                    .guardrailTimeout(patient);
            agents.get(i % agents.size()).stream(request).blockLast();
        }
        store.messages("agent", "warm", 1).block();
        Rig.await(unfinished::isEmpty);
        tally.clear();
        warm = true;
    }

    private Mono<?> run(List<Agent> agents, int n) {
        SplittableRandom random = new SplittableRandom(SEED * 1_000_003 + n);
        Agent agent = agents.get(random.nextInt(agents.size()));
        long timeout = List.of(150L, 600L, 3_600_000L, 3_600_000L).get(random.nextInt(4));
        boolean stored = random.nextInt(4) == 0;
        RunRequest plain =
                variant(RunRequest.of(Integer.toString(n)), random.nextInt(8)).runTimeout(Duration.ofMillis(timeout));
        RunRequest request = stored ? plain.conversation("c" + n) : plain;
        if (n % RUNS_BETWEEN_STALLS == 300) {
            databaseUp = CompletableFuture.runAsync(Chaos::block, callers);
        }
        long start = System.nanoTime();
        Mono<?> run = switch (random.nextInt(3)) {
            case 0 -> blocking(() -> checkWhole(agent.generate(request).text()));
            case 1 -> agent.generateAsync(request).doOnNext(result -> checkWhole(result.text()));
            default -> agent.stream(request).collectList().doOnNext(this::checkStreamed);
        };
        if (random.nextInt(6) == 0) {
            run = run.take(Duration.ofNanos(random.nextLong(1L << random.nextInt(10, 28))), timers);
        }
        return run.onErrorComplete(this::expected)
                .doOnTerminate(() -> {
                    checkOnTime(
                            "A caller",
                            Duration.ofNanos(System.nanoTime() - start).toMillis() - timeout);
                    chaos.forget(n);
                    callersAnswered.incrementAndGet();
                    if (stored) {
                        // Once its late writes are over, or H2 would fill the heap.
                        Mono.delay(Duration.ofSeconds(1), timers)
                                .then(store.delete("agent", "c" + n))
                                .retry(5)
                                .onErrorComplete()
                                .subscribe();
                    }
                })
                .doAfterTerminate(() -> {
                    if (Thread.currentThread().getName().startsWith("chai-subscriber")) {
                        chaos.sometimesBlock("subscriber" + n);
                    }
                });
    }

    private void checkOnTime(String who, long lateMillis) {
        latestMillis.accumulateAndGet(lateMillis, Math::max);
        if (lateMillis > MARGIN_MILLIS) {
            violation(who + " heard " + lateMillis + "ms after its timeout");
        }
    }

    /** Cancelling it interrupts the caller. */
    private Mono<Void> blocking(Runnable call) {
        return Mono.create(sink -> {
            Future<?> task = callers.submit(() -> {
                try {
                    call.run();
                } catch (RuntimeException e) {
                    expected(e);
                }
                sink.success();
            });
            sink.onCancel(() -> task.cancel(true));
        });
    }

    private static RunRequest variant(RunRequest request, int variant) {
        return switch (variant) {
            case 0 -> request.firstTokenTimeout(Duration.ofMillis(100));
            case 1 -> request.idleTimeout(Duration.ofMillis(100));

            default -> request;
        };
    }

    private boolean expected(Throwable error) {
        if (!(error instanceof AgentError failed) || failed.reason() == FailureReason.INTERNAL) {
            violation("Unclassified: " + error);
        }
        return true;
    }

    private void checkWhole(String answer) {
        if (!answer.equals(Chaos.ANSWER)) {
            violation("Not the whole answer: " + answer);
        }
    }

    private void checkStreamed(List<RunEvent> events) {
        StringBuilder text = new StringBuilder();
        for (RunEvent event : events) {
            if (event instanceof RunEvent.ToolStarted) {
                text.setLength(0);
            } else if (event instanceof RunEvent.TextDelta delta) {
                text.append(delta.text());
            }
        }
        checkWhole(text.toString());
    }

    private void check(RunEvent event) {
        boolean inOrder;
        if (event instanceof RunEvent.RunStarted) {
            inOrder = unfinished.add(event.runId());
        } else if (event instanceof RunEvent.Terminal) {
            inOrder = unfinished.remove(event.runId());
        } else {
            inOrder = unfinished.contains(event.runId()) || event instanceof RunEvent.ToolFinishedLate;
        }
        if (!inOrder) {
            violation(event.type() + " outside its run");
        }
        tally.merge(event.type(), 1, Integer::sum);
        if (event instanceof RunEvent.RunFailed failed) {
            tally.merge(failed.error().reason().name(), 1, Integer::sum);
        } else if (event instanceof RunEvent.ToolStarted started
                && started.call().name().startsWith("mcp_")) {
            tally.merge(started.call().name(), 1, Integer::sum);
        } else if (event instanceof RunEvent.ToolTimedOut timedOut) {
            Duration waited =
                    timedOut.outcome().queueTime().plus(timedOut.outcome().runTime());
            checkOnTime("A model", waited.minus(timedOut.timeout()).toMillis());
        }
    }

    private void watchLogsAndEventLoops() {
        AppenderBase<ILoggingEvent> errors = new AppenderBase<>() {
            @Override
            protected void append(ILoggingEvent event) {
                if (event.getLevel().equals(Level.ERROR)
                        || event.getLoggerName().startsWith("dev.chai.agent")) {
                    violation("Logged by " + event.getLoggerName() + ": " + event.getFormattedMessage() + " "
                            + (event.getThrowableProxy() == null
                                    ? ""
                                    : ThrowableProxyUtil.asString(event.getThrowableProxy())
                                            + List.of(new Error().getStackTrace())));
                }
            }
        };
        errors.start();
        Logger root = (Logger) LoggerFactory.getLogger(Logger.ROOT_LOGGER_NAME);
        root.detachAndStopAllAppenders();
        root.addAppender(errors);
        ((Logger) LoggerFactory.getLogger("dev.chai.tool")).setLevel(Level.OFF);

        BlockHound.builder()
                .loadIntegrations()
                .nonBlockingThreadPredicate(others -> NonBlocking.class::isInstance)
                // Waits for locks that are only ever held for a few instructions.
                .allowBlockingCallsInside("java.util.concurrent.locks.ReentrantLock", "lock")
                .allowBlockingCallsInside("java.util.concurrent.ThreadPoolExecutor$Worker", "lock")
                .allowBlockingCallsInside(BusyPools.class.getName(), "hold")
                .blockingMethodCallback(method -> {
                    StackTraceElement[] stack = new Error().getStackTrace();
                    // An idle thread that waits for work, or the test's own server.
                    if (Stream.of(stack).anyMatch(frame -> frame.getMethodName().equals("getTask"))
                            || Thread.currentThread().getName().startsWith("scripted-mcp")) {
                        return;
                    }
                    violation(method + " on " + Thread.currentThread().getName() + ": " + List.of(stack));
                })
                .install();
    }

    private void violation(String what) {
        if (violations.size() < 10) {
            violations.add(what);
        }
    }
}
