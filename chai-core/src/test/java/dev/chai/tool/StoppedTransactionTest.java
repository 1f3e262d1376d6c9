package dev.chai.tool;

import static dev.chai.Rig.get;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.chai.Bank;
import dev.chai.Database;
import dev.chai.Logged;
import dev.chai.Rig;
import dev.chai.View;
import dev.chai.agent.Agent;
import dev.chai.agent.RunEvent;
import dev.chai.agent.RunRequest;
import dev.chai.agent.RunResult;
import dev.chai.test.Reply;
import java.sql.Connection;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import org.hibernate.FlushMode;
import org.hibernate.Session;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;
import org.springframework.orm.jpa.EntityManagerFactoryUtils;
import org.springframework.orm.jpa.JpaTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionManager;
import org.springframework.transaction.annotation.AnnotationTransactionAttributeSource;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.interceptor.TransactionInterceptor;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;
import reactor.core.publisher.Mono;
import reactor.core.publisher.Sinks;
import reactor.core.scheduler.Schedulers;

@ParameterizedClass(name = "{0} through {1}")
@CsvSource({"H2, JDBC", "H2, JPA", "POSTGRESQL, JDBC", "POSTGRESQL, JPA"})
class StoppedTransactionTest {

    private static final Reply PAY = Reply.toolCall("pay", "{}");
    private static final String TIMED_OUT = "{\"error\":\"Tool \\\"pay\\\" timed out after 30000ms.\"}";

    static Bank bank;

    @Parameter(0)
    Database database;

    @Parameter(1)
    Bank.Access access;

    @AutoClose
    final Rig rig = new Rig();

    @AutoClose
    final Logged log = new Logged();

    final CompletableFuture<ToolContext> reached = new CompletableFuture<>();
    final CompletableFuture<Void> proceed = new CompletableFuture<>();
    final CompletableFuture<Void> modelMayGoOn = new CompletableFuture<>();

    Future<RunResult<String>> running;

    interface Body {
        Object run(ToolContext context) throws Exception;
    }

    static class Annotated {
        Body body;

        @ChaiTool
        @Transactional
        public Object pay(ToolContext context) throws Exception {
            return body.run(context);
        }
    }

    /** Its template is all that tells Chai of the manager. */
    record Plain(TransactionTemplate transactions, Body body) {
        @ChaiTool
        Object pay(ToolContext context) throws Exception {
            return body.run(context);
        }
    }

    @BeforeParameterizedClassInvocation
    static void open(Database database, Bank.Access access) {
        bank = null;
        bank = new Bank(database, access);
    }

    @AfterParameterizedClassInvocation
    static void close() {
        if (bank != null) {
            bank.close();
        }
    }

    @AfterEach
    void nothingIsLeft() {
        proceed.complete(null);
        Rig.await(() -> rig.executor.stats().abandoned() == 0);
        Rig.await(() -> bank.busySessions() == 0 && bank.connectionsInUse() == 0);
        bank.jdbc.sql("delete from booking").update();
    }

    @Test
    void aCheckedInterruptDoesNotCommitTheFirstHalfAndNorDoesTheRepeat() throws Exception {
        CountDownLatch debits = new CountDownLatch(2);
        Object tool = annotated(context -> {
            debit();
            debits.countDown();
            return sleepAt(context);
        });
        rig.fake.script(PAY, PAY.after(modelMayGoOn), Reply.text("Sorry."));
        var run = View.ASYNC.start(rig.agent().tools(tool).build(), "Pay");
        timeOut();
        assertRolledBack();
        modelMayGoOn.complete(null);
        Rig.await(() -> debits.getCount() == 0);
        rig.pass(30_000);

        String runId = get(run).runId();
        rig.awaitEvent(RunEvent.ToolFinishedLate.class, 1);
        assertThat(bank.rows()).isEmpty();
        assertThat(rig.entries(runId))
                .filteredOn(entry -> entry.get("type").equals("tool_finished_late"))
                .extracting(entry -> entry.get("outcome"))
                .containsExactly("rolled_back", "rolled_back");
        assertThat(log.await("rolled back")).contains("\"pay\"", runId);
    }

    @Test
    void aCancelRollsBackToo() throws Exception {
        rig.fake.script(PAY);
        var run = View.STREAM.start(
                rig.agent()
                        .tools(annotated(context -> {
                            debit();
                            return sleepAt(context);
                        }))
                        .build(),
                "Pay");
        get(reached);

        run.cancel(true);

        assertRolledBack();
    }

    @Test
    void aToolThatIgnoresTheInterruptAndReturnsIsNoLateSuccess() throws Exception {
        start(annotated(context -> {
            debit();
            ignoreInterruptsAt(context);
            bank.book("credit");
            return "paid";
        }));
        timeOut();

        proceed.complete(null);

        assertRolledBack();
    }

    @Test
    void aTransactionThatBeginsAfterTheStopIsRefusedEvenIfTheToolHidesThat() throws Exception {
        start(new Plain(bank.transactions, context -> {
            ignoreInterruptsAt(context);
            try {
                bank.transactions.executeWithoutResult(status -> debit());
            } catch (CancellationException e) {
                return "paid, it claims";
            }
            return "paid";
        }));
        timeOut();

        proceed.complete(null);

        assertRolledBack();
    }

    @Test
    void aRunningStatementIsCancelledAndTheNextUserOfItsConnectionIsNot() throws Exception {
        start(annotated(this::slowAt));
        Rig.await(() -> reached.isDone() && bank.runningStatements() == 1);

        timeOut();

        assertRolledBack();
        for (int i = 0; i < 5; i++) {
            bank.transactions.executeWithoutResult(status -> bank.slowQuery(20));
        }
    }

    @Test
    void onAVirtualThreadTheStatementIsCancelledToo() throws Exception {
        if (Runtime.version().feature() < 21) {
            return;
        }
        try (ToolExecutor virtual = new ToolExecutor(4, 4, true)) {
            start(rig.agent().toolExecutor(virtual), annotated(this::slowAt));
            Rig.await(() -> reached.isDone() && bank.runningStatements() == 1);

            timeOut();

            assertRolledBack();
        }
    }

    @Test
    void aStatementThatStartsAfterTheStopIsCancelled() throws Exception {
        start(annotated(context -> {
            ignoreInterruptsAt(context);
            return slowAt(context);
        }));
        timeOut();

        proceed.complete(null);

        assertRolledBack();
    }

    @Test
    void aLazyConnectionsStatementIsCancelled() throws Exception {
        var lazy = new LazyConnectionDataSourceProxy(bank.pool);
        var transactions = new TransactionTemplate(new DataSourceTransactionManager(lazy));
        String slow = database == Database.H2
                ? "select sum(x) from system_range(1, 1e12) where rand() < 2"
                : "select count(*) from pg_sleep(600)";
        start(new Plain(
                transactions,
                context -> transactions.execute(status -> {
                    reached.complete(context);
                    return JdbcClient.create(lazy).sql(slow).query().singleValue();
                })));
        Rig.await(() -> reached.isDone() && bank.runningStatements() == 1);

        timeOut();

        assertRolledBack();
    }

    @Test
    void aWriteThatWaitsForALockIsCancelledAlsoWhereJpaLeavesItToTheCommit() throws Exception {
        if (database == Database.H2) {
            return; // It gives up on a lock by itself.
        }
        try (Connection other = bank.pool.getConnection()) {
            other.setAutoCommit(false);
            other.createStatement().execute("insert into booking values ('debit')");
            start(annotated(context -> {
                reached.complete(context);
                bank.book("debit");
                return "paid";
            }));
            Rig.await(() -> reached.isDone() && bank.runningStatements() == 1);

            timeOut();

            assertRolledBack();
            other.rollback();
        }
    }

    @Test
    void aToolThatIsStuckElsewhereLosesItsLocksAndItsConnection() throws Exception {
        if (database == Database.H2) {
            return; // Its connections cannot be closed from another thread.
        }
        start(annotated(context -> {
            debit();
            return ignoreInterruptsAt(context);
        }));

        timeOut();

        Rig.await(() -> bank.busySessions() == 0 && bank.connectionsInUse() == 0);
        assertThat(rig.executor.stats().abandoned()).isOne();
        proceed.complete(null);
        assertRolledBack();
    }

    @Test
    void aCommitThatBeganFirstCompletesUninterruptedAndAnswersTheRepeat() throws Exception {
        TransactionTemplate separate = new TransactionTemplate(bank.manager);
        separate.setPropagationBehavior(TransactionDefinition.PROPAGATION_REQUIRES_NEW);
        Object tool = annotated(context -> {
            debit();
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void afterCommit() {
                    reached.complete(context);
                    interruptibly(proceed);
                    separate.executeWithoutResult(status -> bank.book("receipt"));
                }
            });
            return "paid";
        });
        rig.fake.script(PAY, PAY, Reply.text("Paid."));
        var run = View.ASYNC.start(rig.agent().tools(tool).build(), "Pay");
        timeOut();

        proceed.complete(null);

        get(run);
        assertThat(rig.results(2)).containsExactly("paid");
        assertThat(bank.rows()).containsExactly("debit", "receipt");
    }

    @Test
    void aCallThatMustFinishIsNeitherInterruptedNorRolledBackAndShutdownWaitsForIt() throws Exception {
        CompletableFuture<Void> callback = new CompletableFuture<>();
        start(annotated(context -> {
            context.onCancel(() -> callback.complete(null));
            context.mustFinish();
            reached.complete(context);
            proceed.get();
            debit();
            return "paid";
        }));
        timeOut();
        get(running);
        var shutdown = rig.activeRuns.shutdown(Duration.ofMinutes(1)).toFuture();
        assertThat(shutdown).isNotDone();

        proceed.complete(null);

        get(shutdown);
        assertThat(late().content()).isEqualTo("paid");
        assertThat(bank.rows()).containsExactly("debit");
        assertThat(callback).isNotDone();
    }

    @Test
    void itIsTooLateToSaySoAfterTheStop() throws Exception {
        start(new Plain(bank.transactions, context -> {
            ignoreInterruptsAt(context);
            context.mustFinish();
            bank.jdbc.sql("insert into booking values ('payment')").update();
            return "paid";
        }));
        timeOut();

        proceed.complete(null);

        Rig.await(() -> rig.executor.stats().abandoned() == 0);
        assertThat(bank.rows()).isEmpty();
    }

    @Test
    void aCancelCallbackCommitsItsCleanUp() throws Exception {
        start(annotated(context -> {
            context.onCancel(() -> bank.transactions.executeWithoutResult(status -> bank.book("clean-up")));
            debit();
            return sleepAt(context);
        }));

        timeOut();

        Rig.await(() -> bank.rows().equals(List.of("clean-up")));
    }

    @Test
    void aMonoThatBlocksOnAnotherSchedulerIsRolledBack() throws Exception {
        Annotated service = annotated(context -> {
            debit();
            return sleepAt(context);
        });
        start(new Plain(
                bank.transactions,
                context -> Mono.fromCallable(() -> service.pay(context)).subscribeOn(Schedulers.boundedElastic())));

        timeOut();

        assertRolledBack();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void soIsOneThatGoesThereAfterAReplyFromAnotherService(boolean subscribeOn) throws Exception {
        Annotated service = annotated(context -> {
            debit();
            return sleepAt(context);
        });
        CompletableFuture<String> reply = new CompletableFuture<>();
        start(new Plain(bank.transactions, context -> {
            Mono<Object> pay = Mono.fromCallable(() -> service.pay(context));
            return subscribeOn
                    ? Mono.fromFuture(reply).flatMap(text -> pay.subscribeOn(Schedulers.boundedElastic()))
                    : Mono.fromFuture(reply)
                            .publishOn(Schedulers.boundedElastic())
                            .flatMap(text -> pay);
        }));
        Rig.await(() -> reply.getNumberOfDependents() == 1);
        reply.complete("from another service");

        timeOut();

        assertRolledBack();
    }

    @Test
    void workThatAToolHandsToASharedQueueIsNotTheCalls() throws Exception {
        Sinks.Many<String> queue = Sinks.many().unicast().onBackpressureBuffer();
        queue.asFlux().publishOn(Schedulers.boundedElastic()).subscribe(id -> {
            proceed.join();
            bank.transactions.executeWithoutResult(status -> bank.book(id));
        });
        start(new Plain(bank.transactions, context -> {
            queue.tryEmitNext("audit");
            return sleepAt(context);
        }));
        timeOut();

        queue.tryEmitNext("another user's");
        proceed.complete(null);

        Rig.await(() -> bank.rows().size() == 2);
    }

    @Test
    void aCallThatHasCommittedMayStillReadAndIsALateSuccess() throws Exception {
        TransactionTemplate reading = new TransactionTemplate(bank.manager);
        reading.setReadOnly(true);
        start(new Plain(bank.transactions, context -> {
            bank.transactions.executeWithoutResult(status -> debit());
            ignoreInterruptsAt(context);
            return reading.execute(status -> bank.rows());
        }));
        timeOut();

        proceed.complete(null);

        assertThat(late().content()).isEqualTo("[\"debit\"]");
    }

    @Test
    void oneThatReturnsWithOnlyItsFirstTransactionCommittedIsNotRunAgain() throws Exception {
        rig.fake.script(PAY, PAY, Reply.text("Partly."));
        Object tool = new Plain(bank.transactions, context -> {
            bank.transactions.executeWithoutResult(status -> debit());
            ignoreInterruptsAt(context);
            assertThatThrownBy(() -> bank.transactions.executeWithoutResult(status -> bank.book("audit")))
                    .isInstanceOf(CancellationException.class);
            return "paid";
        });
        var run = View.ASYNC.start(rig.agent().tools(tool).build(), "Pay");
        timeOut();

        proceed.complete(null);

        get(run);
        assertThat(rig.results(2)).singleElement().asString().contains("part of its work", "not run again");
        assertThat(bank.rows()).containsExactly("debit");
    }

    @Test
    void anAfterCommitCallbackThatHangsIsInterruptedInTheEnd() throws Exception {
        start(annotated(context -> {
            debit();
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void afterCommit() {
                    reached.complete(context);
                    interruptibly(proceed);
                }
            });
            return "paid";
        }));

        timeOut();

        assertThat(late().hadEffect()).isTrue();
        assertThat(bank.rows()).containsExactly("debit");
    }

    @Test
    void aSubAgentWhoseToolMustFinishIsNotRunAgain() throws Exception {
        Agent billing = rig.agent()
                .name("billing")
                .tools(annotated(context -> {
                    context.mustFinish();
                    ignoreInterruptsAt(context);
                    debit();
                    return "paid";
                }))
                .build();
        Reply ask = Reply.toolCall("billing", "{\"task\":\"Pay\"}");
        rig.fake.script(ask, PAY, ask, Reply.text("Probably paid."));
        var run = View.ASYNC.start(
                rig.agent().tools(billing.asTool("Bills")).build(),
                RunRequest.of("Pay").toolTimeout(Duration.ofSeconds(10)),
                String.class);
        get(reached);
        rig.pass(10_000);
        rig.awaitEvent(RunEvent.ToolStarted.class, 2);

        proceed.complete(null);

        get(run);
        assertThat(rig.results(3)).singleElement().asString().contains("not run again");
        assertThat(bank.rows()).containsExactly("debit");
    }

    @Test
    void whatHibernateWouldNotFlushIsNotWritten() throws Exception {
        if (bank.manager instanceof JpaTransactionManager jpa) {
            start(annotated(context -> {
                EntityManagerFactoryUtils.getTransactionalEntityManager(jpa.getEntityManagerFactory())
                        .unwrap(Session.class)
                        .setHibernateFlushMode(FlushMode.MANUAL);
                bank.book("dry run");
                return "tried";
            }));

            assertThat(rig.results(1)).containsExactly("tried");
            assertThat(bank.rows()).isEmpty();
        }
    }

    @Test
    void aCallInTimeCommitsAsEver() throws Exception {
        start(annotated(context -> {
            debit();
            bank.book("credit");
            return "paid";
        }));

        get(running);
        assertThat(rig.results(1)).containsExactly("paid");
        assertThat(bank.rows()).containsExactly("credit", "debit");
    }

    private Annotated annotated(Body body) {
        Annotated target = new Annotated();
        target.body = body;
        ProxyFactory proxy = new ProxyFactory(target);
        proxy.addAdvice(new TransactionInterceptor(
                (TransactionManager) bank.manager, new AnnotationTransactionAttributeSource()));
        return (Annotated) proxy.getProxy();
    }

    private void start(Object tool) {
        start(rig.agent(), tool);
    }

    private void start(Agent.Builder agent, Object tool) {
        rig.fake.script(PAY, Reply.text("Done."));
        running = View.ASYNC.start(agent.tools(tool).build(), "Pay");
    }

    private void timeOut() throws Exception {
        get(reached);
        rig.pass(30_000);
        assertThat(rig.results(1)).containsExactly(TIMED_OUT);
    }

    private ToolOutcome late() {
        return rig.awaitEvent(RunEvent.ToolFinishedLate.class, 0).outcome();
    }

    private void assertRolledBack() {
        assertThat(late().status()).isEqualTo(ToolOutcome.Status.ROLLED_BACK);
        assertThat(bank.rows()).isEmpty();
    }

    private static void debit() {
        bank.book("debit");
        bank.flush();
    }

    private String sleepAt(ToolContext context) throws InterruptedException {
        reached.complete(context);
        new CountDownLatch(1).await();
        return "unreachable";
    }

    private String ignoreInterruptsAt(ToolContext context) {
        reached.complete(context);
        proceed.join();
        return "paid";
    }

    private String slowAt(ToolContext context) {
        debit();
        reached.complete(context);
        bank.slowQuery(600_000);
        return "paid";
    }

    private static void interruptibly(Future<?> latch) {
        try {
            latch.get();
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }
}
