package dev.chai.mcp;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.chai.Rig;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadFactory;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;
import reactor.netty.http.HttpResources;
import reactor.netty.resources.LoopResources;

/** With Reactor's shared schedulers dead, and Reactor Netty's global loops and the common pool blocked. */
@Timeout(60)
class McpThreadsTest extends McpFixture {

    private final List<Runnable> neverRun = new CopyOnWriteArrayList<>();
    private final Semaphore gate = new Semaphore(0);
    private Schedulers.Snapshot schedulers;

    @BeforeEach
    void takeEverySharedPool() {
        // It takes no delays, so a timer on it fails.
        Scheduler dead = Schedulers.fromExecutor(neverRun::add);
        schedulers = Schedulers.setFactoryWithSnapshot(new Schedulers.Factory() {
            @Override
            public Scheduler newBoundedElastic(int threads, int queued, ThreadFactory factory, int ttl) {
                return dead;
            }

            @Override
            public Scheduler newThreadPerTaskBoundedElastic(int threads, int queued, ThreadFactory factory) {
                return dead;
            }

            @Override
            public Scheduler newParallel(int threads, ThreadFactory factory) {
                return dead;
            }

            @Override
            public Scheduler newSingle(ThreadFactory factory) {
                return dead;
            }
        });
        HttpResources.get()
                .onServer(LoopResources.DEFAULT_NATIVE)
                .forEach(loop -> loop.execute(gate::acquireUninterruptibly));
        for (int i = 0; i < ForkJoinPool.getCommonPoolParallelism(); i++) {
            ForkJoinPool.commonPool().execute(gate::acquireUninterruptibly);
        }
    }

    @AfterEach
    void giveThemBack() {
        gate.release(10_000);
        Schedulers.resetFrom(schedulers);
        assertThat(neverRun).isEmpty();
    }

    @ParameterizedTest
    @EnumSource
    void connectsCallsCancelsReconnectsAndCloses(Kind kind) throws Exception {
        McpServer server = connect(server(kind).maxConcurrency(1));
        var hanging = new DirectCall(server, "s_hang", "{}");
        var queued = new DirectCall(server, "s_echo", "{}");
        Rig.await(() -> !saw("\"hang\"").isEmpty());

        hanging.stop();
        Rig.await(() -> !saw(kind == Kind.NEWER_HTTP ? "connection closed" : "notifications/cancelled")
                .isEmpty());
        assertThat(Rig.get(queued.result)).isEqualTo("{}");

        assertThatThrownBy(() -> echo(server, "{\"die\":1}")).hasMessageContaining("may have run");
        if (scripted != null) {
            scripted.session = "restarted";
        }
        assertThat(echo(server, "{}")).isEqualTo("{}");
        assertThat(saw("\"initialize\"")).hasSize(kind == Kind.NEWER_HTTP ? 1 : 2);

        server.close();
        Rig.await(hanging.result::isCancelled);
        assertThat(saw("DELETE")).hasSize(kind == Kind.OLDER_HTTP ? 1 : 0);
        Rig.await(() -> Thread.getAllStackTraces().keySet().stream()
                .noneMatch(thread -> thread.getName().startsWith("chai-mcp-s-")));
    }

    @Test
    void followsUpWhenTheServerAsks() throws Exception {
        assertThat(echo(connect(server(Kind.NEWER_HTTP)), "{\"followUp\":1}")).isEqualTo("{\"followUp\":1}");
        assertThat(saw("\"requestState\":\"half\"")).hasSize(1);
    }

    @Test
    void resumesAStream() throws Exception {
        assertThat(echo(connect(server(Kind.OLDER_HTTP)), "{\"later\":1}")).isEqualTo("{\"later\":1}");
        assertThat(saw("GET 7")).hasSize(1);
    }

    @Test
    void givesUpOnASilentProcessAndEndsIt() {
        assertThatThrownBy(
                        McpServer.builder("s").command("sleep", "600").startupTimeout(Duration.ofMillis(200))::connect)
                .hasMessageContaining("did not answer within 200ms");
    }

    @Test
    void noticesAnExitThatLeavesThePipesOpen() {
        assertThatThrownBy(
                        McpServer.builder("s").command("sh", "-c", "exec 3<&0; sleep 3 <&3 & read line; exit 4")
                                ::connect)
                .hasMessageContaining("exited with status 4");
    }

    private static String echo(McpServer server, String arguments) throws Exception {
        return Rig.get(new DirectCall(server, "s_echo", arguments).result);
    }
}
