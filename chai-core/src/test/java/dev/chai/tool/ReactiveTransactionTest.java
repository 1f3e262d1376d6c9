package dev.chai.tool;

import static dev.chai.Rig.get;
import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.Bank;
import dev.chai.Database;
import dev.chai.Rig;
import dev.chai.View;
import dev.chai.agent.RunEvent;
import dev.chai.test.Reply;
import io.r2dbc.postgresql.PostgresqlConnectionConfiguration;
import io.r2dbc.postgresql.PostgresqlConnectionFactory;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.postgresql.Driver;
import org.springframework.r2dbc.connection.R2dbcTransactionManager;
import org.springframework.r2dbc.core.DatabaseClient;
import org.springframework.transaction.reactive.TransactionSynchronization;
import org.springframework.transaction.reactive.TransactionSynchronizationManager;
import org.springframework.transaction.reactive.TransactionalOperator;
import reactor.core.publisher.Mono;

class ReactiveTransactionTest {

    private static final Reply PAY = Reply.toolCall("pay", "{}");

    @AutoClose
    final Rig rig = new Rig();

    @AutoClose
    Bank bank;

    final CompletableFuture<Void> reached = new CompletableFuture<>();
    final CompletableFuture<Void> proceed = new CompletableFuture<>();
    final Mono<Void> pause = Mono.fromRunnable(() -> reached.complete(null)).then(Mono.fromFuture(proceed, true));
    TransactionalOperator transactions;
    Mono<Void> debit;

    record Payments(TransactionalOperator transactions, Mono<Void> work) {
        @ChaiTool
        Mono<String> pay() {
            return transactions.transactional(work.thenReturn("paid"));
        }
    }

    @BeforeEach
    void connect() {
        bank = new Bank(Database.POSTGRESQL, Bank.Access.JDBC);
        Properties url = Driver.parseURL(Database.postgresUrl(), null);
        var connections = new PostgresqlConnectionFactory(PostgresqlConnectionConfiguration.builder()
                .host(url.getProperty("PGHOST"))
                .port(Integer.parseInt(url.getProperty("PGPORT")))
                .database(url.getProperty("PGDBNAME"))
                .username(url.getProperty("user"))
                .password(url.getProperty("password"))
                .schema(bank.jdbc
                        .sql("select current_schema")
                        .query(String.class)
                        .single())
                .build());
        transactions = TransactionalOperator.create(new R2dbcTransactionManager(connections));
        debit = DatabaseClient.create(connections)
                .sql("insert into booking values ('debit')")
                .then();
    }

    @Test
    void aTimeoutRollsBackAndSaysSo() throws Exception {
        timeOut(debit.then(pause), Reply.text("Sorry."));

        assertRolledBack();
    }

    @Test
    void aCommitThatWasOnlyBeingPreparedIsRefused() throws Exception {
        timeOut(
                debit.then(register(new TransactionSynchronization() {
                    @Override
                    public Mono<Void> beforeCommit(boolean readOnly) {
                        return pause;
                    }
                })),
                Reply.text("Sorry."));
        assertThat(rig.executor.stats().abandoned()).isOne();

        proceed.complete(null);

        assertRolledBack();
    }

    @Test
    void aCommitThatBeganFirstIsALateSuccess() throws Exception {
        timeOut(
                debit.then(register(new TransactionSynchronization() {
                    @Override
                    public Mono<Void> afterCommit() {
                        return pause;
                    }
                })),
                PAY,
                Reply.text("Paid."));

        proceed.complete(null);

        assertThat(rig.results(2)).containsExactly("paid");
        assertThat(bank.rows()).containsExactly("debit");
    }

    private static Mono<Void> register(TransactionSynchronization synchronization) {
        return TransactionSynchronizationManager.forCurrentTransaction()
                .doOnNext(current -> current.registerSynchronization(synchronization))
                .then();
    }

    private void timeOut(Mono<Void> work, Reply... rest) throws Exception {
        rig.fake.script(PAY).script(rest);
        var unused = View.ASYNC.start(
                rig.agent().tools(new Payments(transactions, work)).build(), "Pay");
        get(reached);
        rig.pass(30_000);
        assertThat(rig.results(1)).singleElement().asString().contains("timed out");
    }

    private void assertRolledBack() {
        assertThat(rig.awaitEvent(RunEvent.ToolFinishedLate.class, 0).outcome().status())
                .isEqualTo(ToolOutcome.Status.ROLLED_BACK);
        assertThat(bank.rows()).isEmpty();
    }
}
