package dev.chai.autoconfigure.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.chai.agent.Agent;
import dev.chai.agent.AgentError;
import dev.chai.agent.Decision;
import dev.chai.agent.RunRequest;
import dev.chai.agent.RunResult;
import dev.chai.tool.ChaiTool;
import java.io.IOException;
import java.io.OutputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.annotation.Import;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** An application in a process of its own. Its tools record what they do in the table {@code effect}. */
final class ShopProcess implements AutoCloseable {

    private static final HttpClient HTTP =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    private final Path portFile;
    private final Path output;
    private final Process process;
    private String port;

    ShopProcess(Path folder, String databaseUrl, String providerUrl) throws IOException {
        portFile = Files.createDirectories(folder).resolve("port");
        output = folder.resolve("output");
        process = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-XX:TieredStopAtLevel=1",
                        "-XX:+UseSerialGC",
                        "-Xmx256m",
                        "-cp",
                        System.getProperty("java.class.path"),
                        Shop.class.getName(),
                        portFile.toString(),
                        "--server.address=127.0.0.1",
                        "--server.port=0",
                        "--management.endpoints.web.exposure.include=chai",
                        "--spring.datasource.url=" + databaseUrl,
                        "--chai.providers.fake.base-url=" + providerUrl,
                        "--chai.agent.model=fake:m",
                        "--chai.store.type=jdbc",
                        "--chai.store.traces=true",
                        "--chai.store.claim-timeout=2s",
                        "--chai.store.initialize-schema=always")
                .redirectErrorStream(true)
                .redirectOutput(output.toFile())
                .start();
    }

    void awaitStart() throws IOException {
        await().atMost(Duration.ofMinutes(2)).until(() -> portFile.toFile().length() > 0 || !process.isAlive());
        assertThat(process.isAlive()).as(Files.readString(output)).isTrue();
        port = Files.readString(portFile);
    }

    /** The answer, a paused run's {@code runId/callId}, or the reason of a failure. */
    CompletableFuture<String> post(String path) {
        return send(request(path).POST(HttpRequest.BodyPublishers.noBody()));
    }

    String get(String path) {
        return send(request(path)).join();
    }

    /** Kills it, with no chance to clean up. */
    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
    }

    private HttpRequest.Builder request(String path) {
        return HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port + path))
                .timeout(Duration.ofMinutes(1));
    }

    private static CompletableFuture<String> send(HttpRequest.Builder request) {
        return HTTP.sendAsync(request.build(), HttpResponse.BodyHandlers.ofString())
                .thenApply(HttpResponse::body);
    }

    @EnableAutoConfiguration
    @Import({Chat.class, Tools.class})
    public static class Shop {
        public static void main(String[] args) throws IOException {
            var context = SpringApplication.run(Shop.class, args);
            Files.writeString(Path.of(args[0]), context.getEnvironment().getProperty("local.server.port"));
            // It ends with the test's process, even if that is killed.
            System.in.transferTo(OutputStream.nullOutputStream());
            context.close();
        }
    }

    @RestController
    static class Chat {
        private final Agent agent;

        Chat(Agent agent) {
            this.agent = agent;
        }

        @PostMapping("/say/{conversation}/{text}")
        String say(@PathVariable String conversation, @PathVariable String text) {
            RunResult<String> result = agent.generate(RunRequest.of(text).conversation(conversation));
            return result.status() == RunResult.Status.PAUSED
                    ? result.runId() + "/" + result.pendingApprovals().get(0).callId()
                    : result.text();
        }

        @PostMapping("/approve/{runId}/{callId}")
        String approve(@PathVariable String runId, @PathVariable String callId) {
            return agent.resume(runId, Decision.approve(callId, "staff")).text();
        }

        @ExceptionHandler
        String failed(AgentError error) {
            return error.reason().name();
        }
    }

    static class Tools {
        private final JdbcClient jdbc;

        Tools(JdbcClient jdbc) {
            this.jdbc = jdbc;
        }

        @ChaiTool(requiresApproval = true)
        String refund() {
            jdbc.sql("insert into effect values ('refund')").update();
            return "refunded";
        }

        @ChaiTool
        String ship() throws InterruptedException {
            jdbc.sql("insert into effect values ('ship')").update();
            new CountDownLatch(1).await();
            return "shipped";
        }
    }
}
