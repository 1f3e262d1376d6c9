package dev.chai.stress;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.Bank;
import dev.chai.Database;
import dev.chai.Rig;
import dev.chai.Wire;
import dev.chai.agent.ActiveRuns;
import dev.chai.agent.Agent;
import dev.chai.agent.RunEvent;
import dev.chai.agent.RunRequest;
import dev.chai.provider.HttpProvider;
import dev.chai.test.FakeProvider;
import dev.chai.test.Reply;
import dev.chai.tool.ChaiTool;
import dev.chai.tool.ToolContext;
import dev.chai.tool.ToolExecutor;
import dev.chai.tool.ToolOutcome.Status;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.transaction.ConfigurableTransactionManager;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;
import org.springframework.transaction.TransactionManager;
import org.springframework.transaction.annotation.AnnotationTransactionAttributeSource;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.interceptor.TransactionInterceptor;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** Two-row transfers whose timeouts and cancels land at seeded random moments, beside a user of the same pool. */
@Tag("stress")
class TransferTest {

    private static final int TRANSFERS = Integer.getInteger("chai.transfers", 250);
    private static final long SEED = Long.getLong("chai.transfers.seed", 1);
    private static final int AT_ONCE = 6;

    /** About what a transfer takes, so that stops fall before, in and after it. */
    private static final int SPAN_MILLIS = 50;

    final ActiveRuns active = new ActiveRuns();
    final Map<Integer, List<Status>> outcomes = new ConcurrentHashMap<>();
    final Map<String, Integer> tally = new ConcurrentSkipListMap<>();
    final Queue<Throwable> innocentFailures = new ConcurrentLinkedQueue<>();
    static final ThreadLocal<ToolContext> committing = new ThreadLocal<>();

    @AutoClose("shutdownNow")
    final ScheduledExecutorService cancels = Executors.newSingleThreadScheduledExecutor();

    @AutoClose
    final FakeProvider fake = FakeProvider.start()
            .respond(request -> request.latestToolResults().isEmpty()
                    ? Reply.toolCall("transfer", "{\"n\":" + request.lastUserText() + "}")
                    : Reply.text("Done."));

    class Transfers {
        Bank bank;

        @ChaiTool
        @Transactional
        public String transfer(int n, ToolContext context) throws InterruptedException {
            SplittableRandom random = random(n).split();
            if (isCancelled(n)) {
                var unused = cancels.schedule(
                        () -> active.cancel(context.runId()),
                        random.nextInt(SPAN_MILLIS * 1000),
                        TimeUnit.MICROSECONDS);
            }
            committing.set(context);
            bank.book(n + "-debit");
            bank.flush();
            int millis = random.nextInt(SPAN_MILLIS / 2);
            switch (random.nextInt(5)) {
                case 0 -> Thread.sleep(millis);
                case 1 ->
                    new CompletableFuture<>()
                            .completeOnTimeout(true, millis, TimeUnit.MILLISECONDS)
                            .join();
                // It never ends by itself, so only a cancel in the database leaves no query behind.
                case 2 -> bank.slowQuery(n < 0 ? 1 : 600_000);
                default -> bank.slowQuery(millis);
            }
            bank.book(n + "-credit");
            return "done";
        }
    }

    static Stream<Arguments> setups() {
        return Stream.of(Bank.Access.values())
                .flatMap(access -> Stream.of(Arguments.of(access, false), Arguments.of(access, true)))
                .filter(setup -> Runtime.version().feature() >= 21 || !(boolean) setup.get()[1]);
    }

    @ParameterizedTest(name = "{0}, virtual threads: {1}")
    @MethodSource("setups")
    void eachIsWholeOrAbsentAsChaiRecordedAndNothingElseIsHurt(Bank.Access access, boolean virtual) throws Exception {
        Database database = Database.hasPostgres() ? Database.POSTGRESQL : Database.H2;
        try (Bank bank = new Bank(database, access);
                ToolExecutor tools = new ToolExecutor(32, 100, virtual);
                HttpProvider provider = Wire.OPENAI_CHAT.provider("fake", fake).build()) {
            slowDownCommits(bank, database);
            Agent agent = Agent.builder()
                    .model(provider.model("m"))
                    .tools(transfers(bank))
                    .toolExecutor(tools)
                    .activeRuns(active)
                    .listener(this::record)
                    .build();
            countStopsInCommits(bank);
            for (int n = -20; n < 0; n++) {
                agent.generate(Integer.toString(n));
            }
            bank.jdbc.sql("delete from booking").update();
            outcomes.clear();
            tally.clear();
            AtomicBoolean running = new AtomicBoolean(true);
            CompletableFuture<Integer> innocent =
                    CompletableFuture.supplyAsync(() -> useThePool(bank, running), task -> new Thread(task).start());

            Flux.range(0, TRANSFERS).flatMap(n -> run(agent, n), AT_ONCE).blockLast(Duration.ofHours(1));

            Rig.await(() -> tools.stats().busyThreads() + tools.stats().abandoned() == 0);
            running.set(false);
            tally.put("innocent statements", Rig.get(innocent));
            Rig.await(() -> bank.busySessions() == 0 && bank.connectionsInUse() == 0);
            Set<String> rows = new HashSet<>(bank.rows());
            Rig.await(() -> mismatches(rows).isEmpty());
            System.out.printf(
                    "%d transfers on %s by %s, virtual threads %s: %s%n", TRANSFERS, database, access, virtual, tally);
            assertThat(innocentFailures).isEmpty();
            assertThat(tally).doesNotContainKeys("FAILED COMMITS", "tool_failed FAILED", "tool_finished_late FAILED");
            assertThat(tally)
                    .containsKeys("tool_completed SUCCEEDED", "tool_finished_late ROLLED_BACK", "stops in a commit");
        }
    }

    /** A transfer is whole if Chai recorded a success, in time or late, and absent otherwise. */
    private List<String> mismatches(Set<String> rows) {
        List<String> wrong = new ArrayList<>();
        for (int n = 0; n < TRANSFERS; n++) {
            boolean debited = rows.contains(n + "-debit");
            List<Status> recorded = outcomes.getOrDefault(n, List.of());
            assertThat(rows.contains(n + "-credit"))
                    .as("credit of %d, %s", n, recorded)
                    .isEqualTo(debited);
            assertThat(debited && recorded.contains(Status.ROLLED_BACK))
                    .as("%d committed after its rollback", n)
                    .isFalse();
            assertThat(!debited && recorded.contains(Status.SUCCEEDED))
                    .as("%d succeeded with no rows", n)
                    .isFalse();
            // A cancel that comes just after a call has ended takes the event of that end with it.
            if (debited && !recorded.contains(Status.SUCCEEDED) && !isCancelled(n)) {
                wrong.add(n + ": " + recorded);
            }
        }
        return wrong;
    }

    private Mono<?> run(Agent agent, int n) {
        Duration timeout = Duration.ofMillis(
                isCancelled(n) ? 60_000 : 1 + random(n).split().split().nextInt(SPAN_MILLIS));
        return agent.generateAsync(RunRequest.of(Integer.toString(n)).toolTimeout(timeout))
                .onErrorComplete(error -> isCancelled(n));
    }

    private static boolean isCancelled(int n) {
        return n >= 0 && random(n).nextInt(3) == 0;
    }

    private static SplittableRandom random(int n) {
        return new SplittableRandom(SEED * 1_000_003 + n);
    }

    private void record(RunEvent event) {
        if (event instanceof RunEvent.ToolEnded ended) {
            record(event, ended.call().arguments(), ended.outcome().status());
        } else if (event instanceof RunEvent.ToolFinishedLate late) {
            record(event, late.call().arguments(), late.outcome().status());
        } else if (event instanceof RunEvent.RunCancelled) {
            tally.merge(event.type(), 1, Integer::sum);
        }
    }

    private void record(RunEvent event, String arguments, Status status) {
        int n = Integer.parseInt(arguments.replaceAll("[^-\\d]", ""));
        outcomes.merge(
                n,
                List.of(status),
                (a, b) -> Stream.concat(a.stream(), b.stream()).toList());
        tally.merge(event.type() + " " + status, 1, Integer::sum);
    }

    private int useThePool(Bank bank, AtomicBoolean running) {
        int statements = 0;
        for (; running.get(); statements++) {
            try {
                bank.transactions.executeWithoutResult(status -> bank.slowQuery(3));
            } catch (RuntimeException e) {
                innocentFailures.add(e);
            }
        }
        return statements;
    }

    /** On PostgreSQL the commit itself takes time, in which a cancel would reach it. */
    private static void slowDownCommits(Bank bank, Database database) {
        if (database == Database.POSTGRESQL) {
            bank.jdbc.sql("""
                    create function slowly() returns trigger language plpgsql
                        as 'begin perform pg_sleep(0.004); return null; end';
                    create constraint trigger slow_commit after insert on booking
                        deferrable initially deferred for each row execute function slowly()""").update();
        }
    }

    /** This listener comes after Chai's, so the commit has begun. */
    private void countStopsInCommits(Bank bank) {
        ((ConfigurableTransactionManager) bank.manager).addListener(new TransactionExecutionListener() {
            @Override
            public void beforeCommit(TransactionExecution transaction) {
                LockSupport.parkNanos(committing.get() == null ? 0 : 4_000_000);
            }

            @Override
            public void afterCommit(TransactionExecution transaction, Throwable failure) {
                if (committing.get() != null && committing.get().isCancelled()) {
                    tally.merge(failure == null ? "stops in a commit" : "FAILED COMMITS", 1, Integer::sum);
                }
            }
        });
    }

    private Object transfers(Bank bank) {
        Transfers target = new Transfers();
        target.bank = bank;
        ProxyFactory proxy = new ProxyFactory(target);
        proxy.addAdvice(new TransactionInterceptor(
                (TransactionManager) bank.manager, new AnnotationTransactionAttributeSource()));
        return proxy.getProxy();
    }
}
