package dev.chai.agent;

import static dev.chai.Rig.failure;
import static dev.chai.Rig.get;
import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.Rig;
import dev.chai.View;
import dev.chai.Wire;
import dev.chai.model.FailureReason;
import dev.chai.model.Limit;
import dev.chai.provider.HttpProvider;
import dev.chai.provider.openai.OpenAiChat;
import dev.chai.resilience.RetrySettings;
import dev.chai.test.Reply;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import reactor.core.publisher.Mono;

/** The model timeout covers the waits that come before a request is sent, and only the most specific value applies. */
class DeadlineTest {

    private static final Duration SECOND = Duration.ofSeconds(1);

    @AutoClose
    final Rig rig = new Rig();

    @Test
    void aRequestsTimeoutLetsAStreamOutlastTheAgentsAndTheDefault() {
        rig.fake.script(Reply.text("drip").dripForever(Duration.ofMillis(2)));
        RunRequest request = RunRequest.of("Hi").modelTimeout(Duration.ofSeconds(90));
        var run = View.STREAM.start(rig.agent().modelTimeout(SECOND).build(), request, String.class);
        rig.awaitEvent(RunEvent.TextDelta.class, 0);

        rig.pass(89_999);
        assertThat(run).isNotDone();
        rig.pass(1);

        assertThat(failure(run).limit()).isEqualTo(new Limit.Value(Limit.MODEL_TIMEOUT, 90_000));
    }

    @Test
    void theWaitForAConnectionCountsAndItsRequestIsNeverSent() throws Exception {
        CompletableFuture<Void> release = new CompletableFuture<>();
        rig.fake.script(Reply.text("First").after(release), Reply.text("Third"));
        try (HttpProvider provider =
                Wire.OPENAI_CHAT.provider("one", rig.fake).maxConnections(1).build()) {
            Agent agent = rig.agent().model(provider.model("m")).build();
            var holder = View.ASYNC.start(agent, "1");
            rig.fake.awaitRequest(0);
            var waiter = View.ASYNC.start(agent, RunRequest.of("2").modelTimeout(SECOND), String.class);
            Rig.await(() -> provider.poolStats().inFlight() == 2);

            rig.pass(1000);

            assertThat(failure(waiter).reason()).isEqualTo(FailureReason.MODEL_TIMEOUT);
            release.complete(null);
            get(holder);
            assertThat(agent.generate("3").text()).isEqualTo("Third");
            assertThat(rig.fake.awaitRequest(1).lastUserText()).isEqualTo("3");
        }
    }

    @Test
    void aTlsHandshakeThatHangsCounts() throws Exception {
        try (ServerSocket server = muteServer();
                HttpProvider provider = overTls(server, Duration.ofMinutes(5))) {
            var run = View.ASYNC.start(rig.agent().model(provider.model("m")).build(), "Hi");
            try (Socket client = server.accept()) {
                client.setSoTimeout(30_000);
                assertThat(client.getInputStream().read())
                        .as("a handshake record")
                        .isEqualTo(22);

                rig.pass(60_000);

                assertThat(failure(run).reason()).isEqualTo(FailureReason.MODEL_TIMEOUT);
            }
        }
    }

    @Test
    void theConnectTimeoutClosesATlsHandshakeThatHangs() throws Exception {
        try (ServerSocket server = muteServer();
                HttpProvider provider = overTls(server, SECOND)) {
            var run = View.ASYNC.start(
                    rig.agent()
                            .model(provider.model("m"))
                            .retry(RetrySettings.OFF)
                            .build(),
                    "Hi");
            try (Socket client = server.accept()) {
                client.setSoTimeout(30_000);

                assertThat(client.getInputStream().readAllBytes()).isNotEmpty();

                assertThat(failure(run).reason()).isEqualTo(FailureReason.CONNECTION_FAILED);
                assertThat(failure(run)).hasMessageContaining("1000ms");
            }
        }
    }

    @Test
    void aCredentialThatNeverComesCounts() {
        try (HttpProvider provider = HttpProvider.builder("slow", new OpenAiChat())
                .baseUrl(rig.fake.baseUrl())
                .credential(Mono.never())
                .build()) {
            var run = View.ASYNC.start(rig.agent().model(provider.model("m")).build(), "Hi");
            rig.awaitEvent(RunEvent.ModelStarted.class, 0);

            rig.pass(60_000);

            assertThat(failure(run).reason()).isEqualTo(FailureReason.MODEL_TIMEOUT);
            assertThat(rig.fake.requestCount()).isZero();
        }
    }

    private static ServerSocket muteServer() throws IOException {
        ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        server.setSoTimeout(30_000);
        return server;
    }

    private static HttpProvider overTls(ServerSocket server, Duration connectTimeout) {
        return HttpProvider.builder("mute", new OpenAiChat())
                .baseUrl("https://127.0.0.1:" + server.getLocalPort() + "/v1")
                .connectTimeout(connectTimeout)
                .build();
    }
}
