package dev.chai.conversation;

import static dev.chai.Rig.failure;
import static dev.chai.Rig.get;
import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariDataSource;
import dev.chai.Database;
import dev.chai.Relay;
import dev.chai.Rig;
import dev.chai.SlowDatabase;
import dev.chai.View;
import dev.chai.agent.Agent;
import dev.chai.agent.AgentError;
import dev.chai.agent.Decision;
import dev.chai.agent.RunRequest;
import dev.chai.agent.RunResult;
import dev.chai.model.FailureReason;
import dev.chai.model.Message;
import dev.chai.test.Reply;
import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.postgresql.Driver;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

class StoreOutageTest {

    @AutoClose
    final Rig rig = new Rig();

    final HikariDataSource pool = Database.H2.create();
    final SlowDatabase database = new SlowDatabase(pool);
    final CompletableFuture<Void> stalled = new CompletableFuture<>();
    final CompletableFuture<Void> recovered = new CompletableFuture<>();

    /** Its own timeout is too far off to help. */
    final ConversationStore store = ConversationStore.jdbc(database, settings(Duration.ofHours(1)));

    @AfterEach
    void close() {
        recovered.complete(null);
        store.close();
        pool.close();
    }

    @Test
    void theRunTimeoutIsHeardWhileTheClaimStalls() throws Exception {
        stallAt("for update");

        assertTimesOut(View.GENERATE.start(agent(), request("c"), String.class));

        assertThat(rig.fake.requestCount()).isZero();
        assertConversationIsFreeAndEmpty();
    }

    @Test
    void theRunTimeoutIsHeardWhileTheAnswerStallsAndTheAnswerIsWithdrawn() throws Exception {
        rig.fake.script(Reply.text("Late."));
        stallAt("insert into chai_message");

        assertTimesOut(View.STREAM.start(agent(), request("c"), String.class));

        assertConversationIsFreeAndEmpty();
    }

    @Test
    void aPauseThatStallsIsWithdrawnToo() throws Exception {
        rig.fake.script(Reply.toolCall("refund", "{\"amount\":1}"));
        stallAt("insert into chai_paused_run");

        assertTimesOut(View.ASYNC.start(agent(), "Refund"));

        recovered.complete(null);
        Rig.await(() -> pool.getHikariPoolMXBean().getActiveConnections() == 0);
        assertThat(store.pendingApprovals("agent", 10).block()).isEmpty();
    }

    @Test
    void theRunTimeoutIsHeardWhileAResumeStallsAndTheApprovalIsKept() throws Exception {
        rig.fake.script(Reply.toolCall("refund", "{\"amount\":1}"));
        RunResult<String> paused = agent().generate("Refund");
        stallAt("from chai_paused_run");

        assertTimesOut(agent().resumeAsync(
                        paused.runId(),
                        Decision.approve(paused.pendingApprovals().get(0).callId(), "staff"))
                .toFuture());

        recovered.complete(null);
        Rig.await(() -> rig.activeRuns.count() == 0);
        assertThat(store.pendingApprovals("agent", 10).block()).hasSize(1);
    }

    @Test
    void aStoreThatCannotKeepUpRefusesTurnsBeforeTheModelAndStoresEveryAnswer() {
        int conversations = 1500;
        rig.fake.respond(request -> Reply.text("Hello"));
        try (ConversationStore slow = ConversationStore.jdbc(database, settings(Duration.ofSeconds(3)))) {
            Agent agent = rig.agent().store(slow).build();
            agent.generate(request("warm"));
            database.before = sql -> LockSupport.parkNanos(3_000_000);

            Map<String, Long> ends = Flux.range(0, conversations)
                    .flatMap(
                            n -> agent.generateAsync(request("c" + n))
                                    .map(RunResult::text)
                                    .onErrorResume(
                                            AgentError.class,
                                            error -> Mono.just(error.reason().name())),
                            conversations)
                    .collect(Collectors.groupingBy(Function.identity(), Collectors.counting()))
                    .block();

            assertThat(ends).containsOnlyKeys("Hello", "OVERLOADED");
            assertThat(rig.fake.requestCount()).isEqualTo(1 + ends.get("Hello"));
            assertThat(slow.status().refused()).isEqualTo(ends.get("OVERLOADED"));
        }
    }

    @Test
    void afterAFailoverLeavesItsConnectionsSilentTheStoreSaysSoAndRecovers() throws Exception {
        rig.fake.respond(request -> Reply.text("Hello"));
        Properties url = Driver.parseURL(Database.postgresUrl(), null);
        String address = url.getProperty("PGHOST") + ":" + url.getProperty("PGPORT");
        try (HikariDataSource direct = Database.POSTGRESQL.create();
                Relay relay = new Relay(url.getProperty("PGHOST"), Integer.parseInt(url.getProperty("PGPORT")));
                HikariDataSource relayed = new HikariDataSource()) {
            relayed.setJdbcUrl(direct.getJdbcUrl().replace(address, "127.0.0.1:" + relay.port()));
            relayed.setConnectionInitSql(direct.getConnectionInitSql());
            relayed.setMaximumPoolSize(2);
            SlowDatabase failing = new SlowDatabase(relayed);
            var oneThread = new ConversationStore.Settings(
                    Duration.ofSeconds(1), Duration.ofSeconds(30), 1, InstantSource.system());
            try (ConversationStore remote = ConversationStore.jdbc(failing, oneThread)) {
                Agent agent = rig.agent().store(remote).build();
                Rig.await(() -> answers(agent, "before"));
                failing.before = sql -> {
                    failing.before = next -> {};
                    relay.silence();
                };

                assertThat(failure(View.ASYNC.start(agent, request("during"), String.class))
                                .reason())
                        .isEqualTo(FailureReason.STORE_FAILED);
                assertThat(remote.status().problem()).contains("did not answer");

                Rig.await(() -> remote.status().problem() == null);
                Rig.await(() -> answers(agent, "after"));
                try (var connection = relayed.getConnection()) {
                    assertThat(connection.getNetworkTimeout()).isZero();
                }
            }
        }
    }

    private static boolean answers(Agent agent, String conversation) {
        return agent.generateAsync(request(conversation))
                .map(result -> true)
                .onErrorReturn(false)
                .block();
    }

    private void stallAt(String statement) {
        database.before = sql -> {
            if (sql.contains(statement)) {
                stalled.complete(null);
                recovered.join();
            }
        };
    }

    /** A second for the timeout, and less than half a second more. */
    private void assertTimesOut(Future<?> run) throws Exception {
        get(stalled);
        rig.pass(1000);
        rig.pass(400);
        assertThat(failure(run).reason()).isEqualTo(FailureReason.RUN_TIMEOUT);
    }

    private void assertConversationIsFreeAndEmpty() {
        recovered.complete(null);
        rig.fake.script(Reply.text("Hello"));
        assertThat(agent().generate(request("c")).messages())
                .extracting(Message::text)
                .containsExactly("Hi", "Hello");
    }

    private Agent agent() {
        return rig.agent()
                .store(store)
                .tools(new ApprovalTest.Shop())
                .runTimeout(Duration.ofSeconds(1))
                .build();
    }

    private static RunRequest request(String conversation) {
        return RunRequest.of("Hi").conversation(conversation);
    }

    private static ConversationStore.Settings settings(Duration timeout) {
        return new ConversationStore.Settings(timeout, Duration.ofSeconds(30), 4, InstantSource.fixed(Instant.EPOCH));
    }
}
