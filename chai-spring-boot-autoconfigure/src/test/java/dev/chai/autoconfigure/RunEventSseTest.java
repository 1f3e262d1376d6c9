package dev.chai.autoconfigure;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.InstanceOfAssertFactories.STRING;

import dev.chai.agent.Agent;
import dev.chai.agent.RunEventSse;
import dev.chai.test.FakeProvider;
import dev.chai.test.Reply;
import dev.chai.tool.ChaiTool;
import io.micrometer.observation.ObservationRegistry;
import io.micrometer.observation.ObservationView;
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
import java.util.NoSuchElementException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.slf4j.MDC;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.web.servlet.FilterRegistrationBean;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.http.MediaType;
import org.springframework.http.ResponseEntity;
import org.springframework.http.codec.ServerSentEvent;
import org.springframework.security.authentication.TestingAuthenticationToken;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.config.annotation.web.configuration.EnableWebSecurity;
import org.springframework.security.config.http.SessionCreationPolicy;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.authentication.AnonymousAuthenticationFilter;
import org.springframework.test.web.servlet.assertj.MockMvcTester;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.context.WebApplicationContext;
import org.springframework.web.filter.OncePerRequestFilter;
import reactor.core.Disposable;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;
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
        private final ObservationRegistry observations;

        Application(Agent agent, ObservationRegistry observations) {
            this.agent = agent;
            this.observations = observations;
        }

        @GetMapping("/default")
        ResponseEntity<Flux<ServerSentEvent<String>>> stream() {
            return SSE.response(agent.stream("Hello"));
        }

        @GetMapping("/content")
        ResponseEntity<Flux<ServerSentEvent<String>>> content() {
            return SSE.includeContent().response(agent.stream("Hello"));
        }

        @GetMapping("/wildcard")
        ResponseEntity<?> wildcard() {
            return stream();
        }

        @GetMapping("/later")
        Mono<ResponseEntity<Flux<ServerSentEvent<String>>>> later() {
            return Mono.fromSupplier(this::stream);
        }

        @GetMapping("/missing")
        ResponseEntity<Flux<ServerSentEvent<String>>> missing() {
            return RunEventSse.DEFAULT.response(Flux.error(new NoSuchElementException("No such run")));
        }

        @ExceptionHandler
        ResponseEntity<String> notFound(NoSuchElementException e) {
            return ResponseEntity.status(404).contentType(MediaType.TEXT_PLAIN).body(e.getMessage());
        }

        @GetMapping("/own")
        ResponseEntity<Flux<ServerSentEvent<String>>> own() {
            // MVC asks for the second event on the thread that wrote the first.
            Flux<String> threads = Flux.create(
                    sink -> sink.onRequest(n -> sink.next(Thread.currentThread().getName())));
            return ResponseEntity.ok(
                    threads.take(2).map(name -> ServerSentEvent.builder(name).build()));
        }

        @ChaiTool(description = "Says who is calling")
        String caller() {
            return SecurityContextHolder.getContext().getAuthentication().getName() + " " + MDC.get("tenant") + " "
                    + root(observations.getCurrentObservation());
        }

        private static String root(ObservationView observation) {
            ObservationView parent = observation.getContextView().getParentObservation();
            return parent == null ? observation.getContextView().getName() : root(parent);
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
        final Semaphore redispatches = new Semaphore(0);

        @Bean
        FilterRegistrationBean<Filter> countRedispatches() {
            var registration = new FilterRegistrationBean<Filter>((request, response, chain) -> {
                redispatches.release();
                chain.doFilter(request, response);
            });
            registration.setDispatcherTypes(DispatcherType.ASYNC);
            return registration;
        }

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
            try (var ignored = MDC.putCloseable("tenant", "acme")) {
                chain.doFilter(request, response);
            }
        }
    }

    @Test
    void refusesAHeartbeatOfZero() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> SSE.heartbeat(Duration.ZERO))
                .withMessageContaining("positive");
    }

    @Test
    void refusesAStallTimeoutOfZero() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> SSE.stallTimeout(Duration.ZERO))
                .withMessageContaining("stall timeout must be positive");
    }

    @Test
    void beatsWhileReactorsParallelSchedulerIsFull() throws Exception {
        Semaphore busy = new Semaphore(0);
        CountDownLatch beats = new CountDownLatch(3);
        for (int i = 0; i < Schedulers.DEFAULT_POOL_SIZE; i++) {
            Schedulers.parallel().schedule(busy::acquireUninterruptibly);
        }
        Disposable stream = SSE.response(Flux.never()).getBody().subscribe(beat -> beats.countDown());
        try {
            assertThat(beats.await(30, SECONDS)).isTrue();
        } finally {
            stream.dispose();
            busy.release(Schedulers.DEFAULT_POOL_SIZE);
        }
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

        @Test
        void toolsRunAsTheCaller() throws Exception {
            fake.script(Reply.toolCall("caller"), Reply.text("Done"));

            assertThat(get("/content").body()).contains("ann acme http.server.requests");
        }

        @Test
        void filtersAddTheirHeadersAndSeeTheSecondDispatch() throws Exception {
            Semaphore redispatches = app.context().getBean(Secured.class).redispatches;
            redispatches.drainPermits();
            fake.script(Reply.text("Done"));

            assertThat(get("/default").headers().allValues("X-Frame-Options")).containsExactly("DENY");
            assertThat(redispatches.availablePermits()).isPositive();
        }

        @Test
        void theApplicationsOwnStreamsStayOnItsExecutor() throws Exception {
            assertThat(get("/own").body()).containsPattern("data: ?task-");
        }

        @Test
        void worksInMockMvc() throws Exception {
            fake.script(Reply.text("Done"));
            var mvc = MockMvcTester.from((WebApplicationContext) app.context());

            assertThat(mvc.get().uri("/default")).hasStatusOk().bodyText().contains("event:run_completed");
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

        @ParameterizedTest
        @ValueSource(strings = {"/default", "/wildcard", "/later"})
        void sendsTheSameResponseHoweverItIsDeclared(String path) throws Exception {
            fake.script(Reply.text("Done"));

            HttpResponse<String> response = get(path);

            assertThat(response.headers().allValues("Content-Type"))
                    .singleElement(STRING)
                    .startsWith("text/event-stream");
            assertThat(response.headers().allValues("Cache-Control")).containsExactly("no-store");
            assertThat(response.headers().allValues("X-Accel-Buffering")).containsExactly("no");
            assertThat(response.body()).containsPattern("\n\nevent:run_completed\ndata: ?\\{.*\"Done\"}\n\n");
        }

        @Test
        void anErrorBeforeTheFirstEventReachesTheExceptionHandler() throws Exception {
            HttpResponse<String> response = get("/missing");

            assertThat(response.statusCode()).isEqualTo(404);
            assertThat(response.body()).isEqualTo("No such run");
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

        HttpResponse<String> get(String path) throws Exception {
            return http.send(
                    HttpRequest.newBuilder(app.uri(path))
                            .header("Authorization", "Bearer ann")
                            .build(),
                    HttpResponse.BodyHandlers.ofString());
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
