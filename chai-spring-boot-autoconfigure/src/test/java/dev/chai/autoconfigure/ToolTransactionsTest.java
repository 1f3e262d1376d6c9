package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.chai.agent.Agent;
import dev.chai.test.Reply;
import dev.chai.tool.ChaiTool;
import dev.chai.tool.ToolContext;
import dev.chai.trace.TraceRecorder;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import javax.sql.DataSource;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.aop.AopAutoConfiguration;
import org.springframework.boot.autoconfigure.task.TaskExecutionAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.DataSourceTransactionManagerAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.boot.transaction.autoconfigure.TransactionAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionTemplate;

/** However the application comes by its transaction manager, a stopped call commits nothing, with no setting. */
class ToolTransactionsTest extends ContextTest {

    static class Ledger {
        private final JdbcClient jdbc;
        private final TransactionTemplate own;
        private final CompletableFuture<String> debitedIn;

        Ledger(DataSource database, CompletableFuture<String> debitedIn) {
            this.jdbc = JdbcClient.create(database);
            this.own = new TransactionTemplate(new DataSourceTransactionManager(database));
            this.debitedIn = debitedIn;
            jdbc.sql("create table booking (id varchar)").update();
        }

        @ChaiTool
        @Transactional
        public void annotated(ToolContext context) throws InterruptedException {
            debitAndWait(context);
        }

        @ChaiTool
        public void withOwnTemplate(ToolContext context) {
            own.executeWithoutResult(status -> {
                try {
                    debitAndWait(context);
                } catch (InterruptedException e) {
                    jdbc.sql("insert into booking values ('swallowed')").update();
                }
            });
        }

        @ChaiTool
        @Async
        @Transactional
        public CompletableFuture<String> async(ToolContext context) {
            CompletableFuture<String> stopped = new CompletableFuture<>();
            context.onCancel(() -> stopped.complete("paid"));
            jdbc.sql("insert into booking values ('debit')").update();
            debitedIn.complete(context.runId());
            return CompletableFuture.completedFuture(stopped.join());
        }

        private void debitAndWait(ToolContext context) throws InterruptedException {
            jdbc.sql("insert into booking values ('debit')").update();
            debitedIn.complete(context.runId());
            new CountDownLatch(1).await();
        }
    }

    @EnableAsync
    static class Asynchronous {}

    static class OwnManager {
        @Bean
        PlatformTransactionManager manager(DataSource database) {
            return new DataSourceTransactionManager(database);
        }
    }

    @ParameterizedTest
    @CsvSource({"annotated, false", "annotated, true", "withOwnTemplate, false", "async, false"})
    void aStoppedCallCommitsNothingAndItsTraceSaysSo(String tool, boolean ownManager) {
        CompletableFuture<String> debitedIn = new CompletableFuture<>();
        ApplicationContextRunner app = app("chai.agent.model: fake:m")
                .withConfiguration(AutoConfigurations.of(
                        AopAutoConfiguration.class,
                        TaskExecutionAutoConfiguration.class,
                        DataSourceAutoConfiguration.class,
                        DataSourceTransactionManagerAutoConfiguration.class,
                        TransactionAutoConfiguration.class))
                .withBean(CompletableFuture.class, () -> debitedIn)
                .withPropertyValues("spring.task.execution.propagate-context=" + tool.equals("async"))
                .withUserConfiguration(Asynchronous.class)
                .withBean(Ledger.class);
        (ownManager ? app.withUserConfiguration(OwnManager.class) : app).run(context -> {
            fake.script(Reply.toolCall(tool));
            var run = context.getBean(Agent.class).stream("Pay").subscribe();
            String runId = debitedIn.get(30, TimeUnit.SECONDS);

            run.dispose();

            await().untilAsserted(() -> assertThat(
                            context.getBean(TraceRecorder.class).find(runId).entries())
                    .anyMatch(entry -> "rolled_back".equals(entry.get("outcome"))));
            assertThat(JdbcClient.create(context.getBean(DataSource.class))
                            .sql("select id from booking")
                            .query()
                            .listOfRows())
                    .isEmpty();
        });
    }
}
