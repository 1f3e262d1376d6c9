package dev.chai.autoconfigure;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.chai.agent.Agent;
import dev.chai.agent.RunEventSse;
import dev.chai.test.FakeProvider;
import dev.chai.test.Reply;
import dev.chai.tool.ChaiTool;
import jakarta.servlet.DispatcherType;
import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.Timeout;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.web.servlet.FilterRegistrationBean;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.http.ResponseEntity;
import org.springframework.http.codec.ServerSentEvent;
import org.springframework.security.authentication.TestingAuthenticationToken;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.config.annotation.web.configuration.EnableWebSecurity;
import org.springframework.security.config.http.SessionCreationPolicy;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.authentication.AnonymousAuthenticationFilter;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.filter.OncePerRequestFilter;
import reactor.core.publisher.Flux;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** {@link RunEventSse} behind real servers, which this module has and the core does not. */
@Timeout(60)
class RunEventSseTest {

    private static final RunEventSse SSE = RunEventSse.DEFAULT.heartbeat(Duration.ofMillis(50));

    @EnableAutoConfiguration
    @RestController
    static class Application {
        final Semaphore gate = new Semaphore(0);
        private final Agent agent;

        Application(Agent agent) {
            this.agent = agent;
        }

        @GetMapping("/default")
        ResponseEntity<Flux<ServerSentEvent<String>>> stream() {
            return SSE.response(agent.stream("Hello"));
        }

        @GetMapping("/content")
        ResponseEntity<Flux<ServerSentEvent<String>>> content() {
            return SSE.includeContent().response(agent.stream("Hello"));
        }

        @ChaiTool(description = "Answers at once")
        String look(String key) {
            return "secret result";
        }

        @ChaiTool(description = "Answers when the test lets it")
        String silent() throws InterruptedException {
            gate.acquire();
            return "done";
        }
    }

    @EnableWebSecurity
    @Import(Application.class)
    static class Secured {
        @Bean
        SecurityFilterChain chain(HttpSecurity http) {
            return http.sessionManagement(sessions -> sessions.sessionCreationPolicy(SessionCreationPolicy.STATELESS))
                    .addFilterBefore(new TokenFilter(), AnonymousAuthenticationFilter.class)
                    .authorizeHttpRequests(requests -> requests.dispatcherTypeMatchers(DispatcherType.ASYNC)
                            .permitAll()
                            .anyRequest()
                            .authenticated())
                    .build();
        }

        /** On every dispatch, as Boot's security starter registers it. */
        @Bean
        FilterRegistrationBean<Filter> security(Filter springSecurityFilterChain) {
            var registration = new FilterRegistrationBean<>(springSecurityFilterChain);
            registration.setDispatcherTypes(EnumSet.allOf(DispatcherType.class));
            return registration;
        }
    }

    static class TokenFilter extends OncePerRequestFilter {
        @Override
        protected void doFilterInternal(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
                throws ServletException, IOException {
            if ("Bearer ann".equals(request.getHeader("Authorization"))) {
                SecurityContextHolder.getContext().setAuthentication(new TestingAuthenticationToken("ann", "", "USER"));
            }
            chain.doFilter(request, response);
        }
    }

    @Test
    void refusesAHeartbeatOfZero() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> SSE.heartbeat(Duration.ZERO))
                .withMessageContaining("positive");
    }

    @Nested
    class OnWebFlux extends OnAServer {
        OnWebFlux() {
            super(Application.class, "reactive");
        }
    }

    @Nested
    class OnMvcBehindATokenFilter extends OnAServer {
        OnMvcBehindATokenFilter() {
            super(Secured.class, "servlet");
        }

        @Test
        void rejectsAnonymousCallers() throws Exception {
            var request = HttpRequest.newBuilder(app.uri("/default")).build();

            assertThat(http.send(request, HttpResponse.BodyHandlers.ofString()).statusCode())
                    .isEqualTo(403);
            assertThat(fake.requestCount()).isZero();
        }
    }

    @TestInstance(TestInstance.Lifecycle.PER_CLASS)
    abstract static class OnAServer {
        final HttpClient http = HttpClient.newHttpClient();
        final FakeProvider fake = FakeProvider.start();
        private final Class<?> source;
        private final String webType;
        WebApplication app;

        OnAServer(Class<?> source, String webType) {
            this.source = source;
            this.webType = webType;
        }

        @BeforeAll
        void start() {
            app = WebApplication.start(
                    source,
                    webType,
                    fake,
                    "spring.mvc.async.request-timeout=100ms",
                    "spring.jackson.property-naming-strategy=SNAKE_CASE",
                    "spring.jackson.serialization.wrap-root-value=true",
                    "spring.jackson.serialization.indent-output=true",
                    "spring.jackson.json.write.write-numbers-as-strings=true");
        }

        @BeforeEach
        void reset() {
            fake.reset();
        }

        @AfterAll
        void stop() {
            app.close();
            fake.close();
        }

        @Test
        void sendsTypedEventsAndNoContent() throws Exception {
            List<JsonNode> events = runWithTools("/default");

            assertThat(events)
                    .extracting(event -> event.get("type").asString())
                    .containsSubsequence("run_started", "tool_started", "tool_completed", "text_delta", "run_completed")
                    .containsOnlyOnce("run_completed")
                    .doesNotContain("reasoning_delta");
            assertThat(events.toString())
                    .contains("\"step\":1,\"tool\":\"look\",\"callId\":")
                    .doesNotContain("secret");
            assertThat(events.get(events.size() - 1).get("text").asString()).isEqualTo(" Thé 🍵\n\ndata: x");
        }

        @Test
        void sendsContentWhenAsked() throws Exception {
            assertThat(runWithTools("/content").toString())
                    .contains("secret thought", "secret argument", "secret result");
        }

        @Test
        void aFailedRunEndsTheResponseCleanly() throws Exception {
            fake.script(Reply.status(400, "secret error"), Reply.status(400, "secret error"));

            List<JsonNode> events = events(lines("/default"));

            assertThat(events.get(events.size() - 1).propertyNames()).containsExactly("type", "runId", "reason");
            assertThat(events.toString()).contains("run_failed").doesNotContain("secret");
            assertThat(events(lines("/content")).toString()).contains("secret error");
        }

        @Test
        void aDisconnectCancelsTheRun() throws Exception {
            fake.script(Reply.hang());
            URI uri = app.uri("/default");
            try (Socket socket = new Socket(uri.getHost(), uri.getPort())) {
                socket.getOutputStream()
                        .write("GET /default HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ann\r\n\r\n"
                                .getBytes(UTF_8));
                assertThat(fake.awaitRequest(0).clientClosed()).isFalse();
            }
            fake.awaitRequest(0).awaitClientClose();
        }

        @Test
        void aSilentToolOutlastsTheAsyncLimit() throws Exception {
            fake.script(Reply.toolCall("silent", "{}"), Reply.text("Done"));
            List<String> lines = new ArrayList<>();
            int heartbeats = 0;

            for (var stream = lines("/default").iterator(); stream.hasNext(); ) {
                String line = stream.next();
                lines.add(line);
                // Tomcat looks for expired requests once a second, and these take two and a half.
                if (line.equals(":heartbeat") && ++heartbeats == 50) {
                    app.context().getBean(Application.class).gate.release();
                }
            }

            assertThat(lines).containsSubsequence(":heartbeat", "event:tool_completed", "event:run_completed");
        }

        private List<JsonNode> runWithTools(String path) throws Exception {
            fake.script(
                    Reply.toolCall("look", "{\"key\":\"secret argument\"}")
                            .andToolCall("look", "{\"key\":\"other\"}")
                            .withReasoning("secret thought"),
                    Reply.text(" Thé 🍵", "\n\ndata: x"));
            return events(lines(path));
        }

        /** Reading these throws if the response is cut off. The Accept header is that of {@code curl --json}. */
        private Stream<String> lines(String path) throws Exception {
            var response = http.send(
                    HttpRequest.newBuilder(app.uri(path))
                            .header("Authorization", "Bearer ann")
                            .header("Accept", "application/json")
                            .build(),
                    HttpResponse.BodyHandlers.ofLines());
            assertThat(response.headers().firstValue("Content-Type").orElseThrow())
                    .startsWith("text/event-stream");
            return response.body();
        }

        private static List<JsonNode> events(Stream<String> lines) {
            return lines.filter(line -> line.startsWith("data:"))
                    .map(line -> JsonMapper.shared().readTree(line.substring("data:".length())))
                    .toList();
        }
    }
}
