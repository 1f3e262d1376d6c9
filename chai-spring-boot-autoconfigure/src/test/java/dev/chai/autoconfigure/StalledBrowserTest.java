package dev.chai.autoconfigure;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.chai.agent.Agent;
import dev.chai.agent.RunEvent;
import dev.chai.agent.RunEventSse;
import dev.chai.test.FakeProvider;
import dev.chai.test.Reply;
import io.netty.channel.ChannelOption;
import io.netty.channel.WriteBufferWaterMark;
import jakarta.servlet.Filter;
import jakarta.servlet.ServletOutputStream;
import jakarta.servlet.WriteListener;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpServletResponseWrapper;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.coyote.AbstractProtocol;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.reactor.netty.NettyServerCustomizer;
import org.springframework.boot.tomcat.TomcatConnectorCustomizer;
import org.springframework.boot.tomcat.TomcatWebServer;
import org.springframework.boot.web.server.context.WebServerApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.core.task.AsyncTaskExecutor;
import org.springframework.http.ResponseEntity;
import org.springframework.http.codec.ServerSentEvent;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.config.annotation.web.configuration.EnableWebSecurity;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.filter.ShallowEtagHeaderFilter;
import reactor.core.publisher.Flux;
import tools.jackson.databind.json.JsonMapper;

/** Browsers that ask for a long answer and stop reading it. */
@Timeout(120)
class StalledBrowserTest {

    private static final Duration PATIENCE = Duration.ofSeconds(30);
    private static final List<String> DELTAS =
            IntStream.range(0, 300).mapToObj(i -> i + "x".repeat(400)).toList();
    private static final Reply LONG = Reply.text(DELTAS.toArray(String[]::new));
    private static final Reply UNFINISHED = LONG.stallAfter(DELTAS.size() - 1);

    @EnableAutoConfiguration
    @RestController
    static class Application {
        final Semaphore cancelled = new Semaphore(0);
        private final Agent agent;

        Application(Agent agent) {
            this.agent = agent;
        }

        @GetMapping("/stream")
        ResponseEntity<Flux<ServerSentEvent<String>>> stream() {
            return RunEventSse.DEFAULT.response(events());
        }

        @GetMapping("/wildcard")
        ResponseEntity<?> wildcard() {
            return stream();
        }

        @GetMapping("/impatient")
        ResponseEntity<Flux<ServerSentEvent<String>>> impatient() {
            return RunEventSse.DEFAULT
                    .heartbeat(Duration.ofMillis(50))
                    .stallTimeout(Duration.ofSeconds(1))
                    .response(events());
        }

        private Flux<RunEvent> events() {
            return agent.stream("Hello").doOnCancel(cancelled::release);
        }

        /** The kernel would otherwise take megabytes for each browser before a write had to wait. */
        @Bean
        TomcatConnectorCustomizer smallSendBuffer() {
            return connector -> connector.setProperty("socket.txBufSize", "4096");
        }

        @Bean
        NettyServerCustomizer smallNettySendBuffer() {
            return server -> server.childOption(ChannelOption.SO_SNDBUF, 4096)
                    .childOption(ChannelOption.WRITE_BUFFER_WATER_MARK, new WriteBufferWaterMark(4096, 4096));
        }
    }

    @EnableWebSecurity
    @Import(Application.class)
    static class Filtered {
        @Bean
        SecurityFilterChain chain(HttpSecurity http) {
            return http.build();
        }

        @Bean
        Filter etags() {
            return new ShallowEtagHeaderFilter();
        }

        @Bean
        Filter handWritten() {
            return (request, response, chain) -> chain.doFilter(request, new Stubbed((HttpServletResponse) response));
        }
    }

    /** Writes a byte at a time, and has the methods for non-blocking writes as an IDE fills them in. */
    static class Stubbed extends HttpServletResponseWrapper {
        Stubbed(HttpServletResponse response) {
            super(response);
        }

        @Override
        public ServletOutputStream getOutputStream() throws IOException {
            ServletOutputStream out = super.getOutputStream();
            return new ServletOutputStream() {
                @Override
                public void write(int b) throws IOException {
                    out.write(b);
                }

                @Override
                public void flush() throws IOException {
                    out.flush();
                }

                @Override
                public boolean isReady() {
                    return false;
                }

                @Override
                public void setWriteListener(WriteListener listener) {}
            };
        }
    }

    private final HttpClient http = HttpClient.newHttpClient();
    private final FakeProvider fake = FakeProvider.start();
    private final List<Socket> browsers = new ArrayList<>();
    private WebApplication app;

    @AfterEach
    void stop() throws IOException {
        for (Socket browser : browsers) {
            browser.close();
        }
        app.close();
        fake.close();
    }

    @ParameterizedTest
    @CsvSource({"/stream, false, 200", "/wildcard, true, 20"})
    void delayNeitherOtherStreamsNorTheApplicationsExecutor(String path, boolean filtered, int count) throws Exception {
        app = WebApplication.start(
                filtered ? Filtered.class : Application.class,
                "servlet",
                fake,
                // No write gives up, so a thread that one of them holds is lost to the rest of the test.
                "server.tomcat.connection-timeout=1h",
                "server.tomcat.threads.min-spare=4",
                "server.tomcat.threads.max=4");
        fake.respond(request -> LONG);
        stall(path, count);

        var other = http.send(HttpRequest.newBuilder(app.uri(path)).build(), HttpResponse.BodyHandlers.ofString());
        var executor = app.context().getBean("applicationTaskExecutor", AsyncTaskExecutor.class);

        assertWhole(other.body());
        assertThat(executor.submit(() -> "ran").get(30, SECONDS)).isEqualTo("ran");
        await().atMost(PATIENCE).until(() -> threadsIn("SseWriter") == 0);
        assertWhole(readTheRest(browsers.get(0)));
    }

    @ParameterizedTest
    @ValueSource(strings = {"servlet", "reactive"})
    void haveTheirRunsCancelledAfterTheStallTimeout(String webType) throws Exception {
        app = WebApplication.start(Application.class, webType, fake, "server.tomcat.connection-timeout=1h");
        fake.respond(request -> UNFINISHED);
        stall("/impatient", 1);

        assertThat(cancelled().tryAcquire(30, SECONDS)).isTrue();
        fake.awaitRequest(0).awaitClientClose();
        assertThat(readTheRest(browsers.get(0))).contains("text_delta").doesNotContain("run_completed", "run_failed");
    }

    @Test
    void areDisconnectedByTheContainersWriteTimeout() throws Exception {
        app = WebApplication.start(Application.class, "servlet", fake, "server.tomcat.connection-timeout=1s");
        fake.respond(request -> UNFINISHED);
        stall("/stream", 10);

        assertThat(cancelled().tryAcquire(10, 30, SECONDS)).isTrue();
        var server = (TomcatWebServer) ((WebServerApplicationContext) app.context()).getWebServer();
        var protocol = (AbstractProtocol<?>) server.getTomcat().getConnector().getProtocolHandler();
        // The count includes the connection that Tomcat is waiting to accept.
        await().atMost(PATIENCE).until(() -> protocol.getConnectionCount() <= 1);
        assertThat(protocol.getWaitingProcessorCount()).isZero();
    }

    @Test
    void haveTheirRunsCancelledWhenTheyLeave() throws Exception {
        app = WebApplication.start(Application.class, "servlet", fake, "server.tomcat.connection-timeout=1h");
        fake.respond(request -> UNFINISHED);
        stall("/stream", 10);

        for (Socket browser : browsers) {
            browser.close();
        }

        assertThat(cancelled().tryAcquire(10, 30, SECONDS)).isTrue();
    }

    private Semaphore cancelled() {
        return app.context().getBean(Application.class).cancelled;
    }

    private static long threadsIn(String className) {
        return Thread.getAllStackTraces().values().stream()
                .filter(stack -> Arrays.toString(stack).contains(className))
                .count();
    }

    private static String readTheRest(Socket browser) throws IOException {
        return new String(browser.getInputStream().readAllBytes(), UTF_8);
    }

    private static void assertWhole(String response) {
        String text = response.lines()
                .filter(line -> line.startsWith("data:") && line.contains("text_delta"))
                .map(line -> JsonMapper.shared().readTree(line.substring("data:".length())))
                .map(event -> event.get("text").asString())
                .collect(Collectors.joining());
        assertThat(text).isEqualTo(String.join("", DELTAS));
        assertThat(response).containsOnlyOnce("event:run_completed").endsWith("}\n\n");
    }

    /** Each has its answer on the way when this returns. HTTP/1.0 spares the test the chunks. */
    private void stall(String path, int count) throws IOException {
        for (int i = 0; i < count; i++) {
            Socket browser = new Socket();
            browsers.add(browser);
            browser.setReceiveBufferSize(4096);
            browser.setSoTimeout(30_000);
            browser.connect(new InetSocketAddress(
                    InetAddress.getLoopbackAddress(), app.uri(path).getPort()));
            browser.getOutputStream().write(("GET " + path + " HTTP/1.0\r\n\r\n").getBytes(UTF_8));
            assertThat(browser.getInputStream().readNBytes(12)).asString(UTF_8).endsWith(" 200");
        }
    }
}
