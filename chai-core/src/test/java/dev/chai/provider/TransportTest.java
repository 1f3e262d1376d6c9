package dev.chai.provider;

import static dev.chai.provider.Calls.complete;
import static dev.chai.provider.Calls.failure;
import static dev.chai.provider.Calls.hello;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.chai.model.ChatModel;
import dev.chai.model.FailureReason;
import dev.chai.model.ModelEvent;
import dev.chai.model.ModelException;
import dev.chai.test.ReceivedRequest;
import dev.chai.test.Reply;
import io.netty.handler.ssl.SslContextBuilder;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.web.reactive.function.client.ClientResponse;
import reactor.core.Disposable;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;
import reactor.test.StepVerifier;

class TransportTest extends ProviderFixture {

    @ParameterizedTest
    @MethodSource("everyWay")
    void keepsTheConnectionAfterAReplyAndAfterAnErrorStatus(String protocol, boolean streamed) {
        ChatModel model = provider(Calls.protocol(protocol), builder -> builder.maxConnections(1))
                .model("m");
        fake.script(Reply.text("a", "b"), Reply.status(500), Reply.text("c"));

        assertThat(complete(model, hello(streamed)).message().text()).isEqualTo("ab");
        failure(model, hello(streamed));
        complete(model, hello(streamed));

        assertThat(model.name()).isEqualTo("p:m");
        assertThat(fake.requests().stream().map(ReceivedRequest::remotePort).distinct())
                .hasSize(1);
        ReceivedRequest first = fake.awaitRequest(0);
        assertThat(first.header("content-length"))
                .isEqualTo(String.valueOf(first.body().getBytes(UTF_8).length));
    }

    @Test
    void cancellingClosesTheConnectionAtEveryStage() {
        HttpProvider provider = provider(builder -> {});
        List<Reply> stages = List.of(
                Reply.hang(),
                Reply.text("a", "b").stallAfter(1),
                Reply.status(500).stallAfter(0));
        for (Reply stage : stages) {
            for (boolean streamed : new boolean[] {false, true}) {
                fake.script(stage);
                int index = fake.requestCount();
                Disposable call = provider.model("m").call(hello(streamed)).subscribe();
                ReceivedRequest request = fake.awaitRequest(index);
                assertThat(provider.poolStats().inFlight()).isEqualTo(1);

                call.dispose();

                request.awaitClientClose();
                assertThat(provider.poolStats().inFlight()).isZero();
            }
        }
    }

    @Test
    void cancelsThatRaceWithTheResponseLeaveNothingOpen() {
        HttpProvider provider = provider(builder -> {});
        ChatModel model = provider.model("m");
        sent(model, hello(false));
        fake.respond(request -> Reply.text("a", "b").stallAfter(1));
        Random random = new Random(1);

        Flux.range(0, 500)
                .flatMap(i -> model.call(hello(true)).take(Duration.ofNanos(random.nextInt(4_000_000))), 4)
                .blockLast(Calls.PATIENCE);

        await().until(() -> fake.openCalls() == 0 && provider.poolStats().inFlight() == 0);
    }

    @Test
    void aCancelledCallOnAReusedConnectionIsNotSentAgain() {
        AtomicInteger exchanges = new AtomicInteger();
        ChatModel model = provider(builder -> builder.maxConnections(1)
                        .webClient(client -> client.filter((request, next) -> {
                            exchanges.incrementAndGet();
                            return next.exchange(request);
                        })))
                .model("m");
        for (int i = 0; i < 200; i++) {
            sent(model, hello(false));
            fake.script(Reply.hang());
            Disposable call = model.call(hello(false)).subscribe();
            ReceivedRequest request = fake.awaitRequest(2 * i + 1);

            call.dispose();

            request.awaitClientClose();
            assertThat(exchanges).hasValue(2 * i + 2);
        }
    }

    @Test
    void aReplyThatArrivesWholeAsItsCallIsCancelledIsReleased() throws Exception {
        CompletableFuture<ClientResponse> dropped = new CompletableFuture<>();
        ChatModel model = provider(builder -> builder.webClient(client -> client.filter((request, next) ->
                        // Through a future, the cancel cannot reach the exchange, as when the two cross.
                        Mono.fromFuture(next.exchange(request).toFuture(), true)
                                .doOnNext(dropped::complete)
                                .then(Mono.never()))))
                .model("m");
        fake.script(Reply.text("Nobody reads this"));
        Disposable call = model.call(hello(false)).subscribe();
        ClientResponse response = dropped.get(30, TimeUnit.SECONDS);

        call.dispose();

        assertThat(response.bodyToFlux(DataBuffer.class).hasElements().block(Calls.PATIENCE))
                .isFalse();
    }

    @Test
    void aStreamThatStaysOpenAfterItsLastEventCompletes() {
        String stream = "data: " + Calls.json("{'choices':[{'delta':{'content':'ok'}}]}") + "\n\ndata: [DONE]\n\n";
        fake.script(Reply.raw(200, "text/event-stream", stream + "\n".repeat(stream.length()))
                .stallAfter(0));

        assertThat(complete(model("openai-chat"), hello(true)).message().text()).isEqualTo("ok");
        fake.awaitRequest(0).awaitClientClose();
    }

    @Test
    void aStaleConnectionIsReplacedButAFreshOneIsNot() {
        ChatModel model = model("openai-chat");
        fake.script(Reply.reset());
        assertThat(failure(model, hello(false)).reason()).isEqualTo(FailureReason.CONNECTION_FAILED);
        assertThat(fake.requestCount()).isEqualTo(1);

        ChatModel single = provider(builder -> builder.maxConnections(1)).model("m");
        fake.script(Reply.text("first").thenResetOnReuse(), Reply.text("second"));
        complete(single, hello(false));
        assertThat(complete(single, hello(false)).message().text()).isEqualTo("second");
    }

    @Test
    void idleConnectionsAreEvicted() {
        sent(provider(builder -> builder.maxIdleTime(Duration.ofMillis(50))).model("m"), hello(false));

        await().until(() -> fake.openConnections() == 0);
    }

    @Test
    void aConnectionPastItsLifeTimeIsNotUsedAgain() {
        ChatModel model =
                provider(builder -> builder.maxLifeTime(Duration.ofMillis(50))).model("m");
        fake.respond(request -> Reply.text("a"));
        complete(model, hello(false));
        int first = fake.awaitRequest(0).remotePort();

        await().until(() -> {
            complete(model, hello(false));
            return fake.awaitRequest(fake.requestCount() - 1).remotePort() != first;
        });
    }

    @Test
    void callsPastThePoolWaitAndCallsPastTheQueueAreRefused() {
        HttpProvider provider = provider(builder -> builder.maxConnections(1).maxPending(1));
        ChatModel model = provider.model("m");
        CompletableFuture<Void> gate = new CompletableFuture<>();
        fake.script(Reply.text("a").after(gate), Reply.text("b"));
        CompletableFuture<Long> both = Flux.merge(model.call(hello(false)), model.call(hello(false)))
                .count()
                .toFuture();
        fake.awaitRequest(0);

        ModelException refusal = failure(model, hello(false));

        assertThat(refusal.reason()).isEqualTo(FailureReason.OVERLOADED);
        assertThat(refusal.retryable()).isFalse();
        assertThat(provider.poolStats()).isEqualTo(new HttpProvider.PoolStats(2, 1, 1, 1));
        gate.complete(null);
        assertThat(both).succeedsWithin(Calls.PATIENCE).isEqualTo(2L);
    }

    @Test
    void holdsMoreCallsAtOnceThanReactorNettysDefaultPool() {
        CompletableFuture<Void> gate = new CompletableFuture<>();
        fake.respond(request -> Reply.text("a").after(gate));
        ChatModel model = model("openai-chat");
        CompletableFuture<Long> all = Flux.range(0, 600)
                .flatMap(i -> model.call(hello(false)), 600)
                .count()
                .toFuture();

        await().atMost(Calls.PATIENCE).until(() -> fake.openCalls() == 600);
        gate.complete(null);

        assertThat(all).succeedsWithin(Calls.PATIENCE).isEqualTo(600L);
    }

    @Test
    void aSlowSubscriberHoldsTheStreamBack() {
        fake.script(Reply.endless());
        ChatModel model = provider(builder -> builder.maxReplySize(1_000_000)).model("m");

        // Reading on regardless would pass the limit, and close the connection.
        StepVerifier.create(model.call(hello(true)), 1)
                .expectNextCount(1)
                .expectNoEvent(Duration.ofMillis(300))
                .then(() -> assertThat(fake.awaitRequest(0).clientClosed()).isFalse())
                .thenRequest(Long.MAX_VALUE)
                .thenConsumeWhile(event -> true)
                .expectErrorMessage("p:m: The reply is larger than max-reply-size, which is 1000000 bytes")
                .verify(Calls.PATIENCE);
        fake.awaitRequest(0).awaitClientClose();
    }

    @Test
    void theLimitCountsAStreamsContentAndNotItsFraming() {
        fake.script(Reply.text(Collections.nCopies(500, "x").toArray(String[]::new)));

        ChatModel model = provider(builder -> builder.maxReplySize(2000)).model("m");

        assertThat(complete(model, hello(true)).message().text()).hasSize(500);
    }

    @Test
    void closingEndsRunningWaitingAndLaterCalls() {
        HttpProvider provider = provider(builder -> builder.maxConnections(1));
        ChatModel model = provider.model("m");
        sent(model, hello(false));
        fake.script(Reply.hang());
        Mono<FailureReason> call = model.call(hello(false))
                .then(Mono.<FailureReason>empty())
                .onErrorResume(ModelException.class, e -> Mono.just(e.reason()));
        CompletableFuture<List<FailureReason>> reasons =
                Flux.merge(call, call).collectList().toFuture();
        ReceivedRequest request = fake.awaitRequest(1);

        provider.close();

        request.awaitClientClose();
        assertThat(reasons)
                .succeedsWithin(Calls.PATIENCE)
                .isEqualTo(Collections.nCopies(2, FailureReason.SHUTTING_DOWN));
        assertThat(failure(model, hello(false)).reason()).isEqualTo(FailureReason.SHUTTING_DOWN);
    }

    @Test
    void aRedirectIsNotFollowed() {
        fake.script(Reply.raw(307, "text/plain", "").withHeader("location", fake.baseUrl() + "/chat/completions"));

        ModelException failure = failure(model("openai-chat"), hello(false));

        assertThat(failure).hasMessageContaining("redirect").matches(e -> !failure.retryable());
        assertThat(fake.requestCount()).isEqualTo(1);
    }

    @Test
    void startingAndTheCredentialRunWhereBlockingIsAllowed() {
        List<Boolean> nonBlocking = new CopyOnWriteArrayList<>();
        AtomicInteger tokens = new AtomicInteger();
        HttpProvider provider = provider(builder -> builder.apiKey(null)
                .credential(() -> {
                    nonBlocking.add(Schedulers.isInNonBlockingThread());
                    return "token-" + tokens.incrementAndGet() + "\n";
                })
                .webClient(client -> {
                    nonBlocking.add(Schedulers.isInNonBlockingThread());
                    client.defaultHeader("x-custom", "yes");
                }));
        Flux<ModelEvent> call = provider.model("m").call(hello(false));
        assertThat(nonBlocking).as("nothing starts before a subscription").isEmpty();
        fake.script(Reply.text("a"), Reply.text("b"));

        call.subscribeOn(Schedulers.parallel()).thenMany(call).blockLast(Calls.PATIENCE);

        assertThat(nonBlocking).containsOnly(false);
        assertThat(fake.requests())
                .extracting(request -> request.header("authorization"))
                .containsExactly("Bearer token-1", "Bearer token-2");
        assertThat(fake.awaitRequest(0).header("x-custom")).isEqualTo("yes");
    }

    @Test
    void theJvmsProxySettingsApply() throws IOException {
        try (ServerSocket proxy = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            proxy.setSoTimeout((int) Calls.PATIENCE.toMillis());
            Map<String, String> settings = Map.of(
                    "http.proxyHost",
                    "127.0.0.1",
                    "http.proxyPort",
                    "" + proxy.getLocalPort(),
                    "http.nonProxyHosts",
                    "none");
            Properties before = (Properties) System.getProperties().clone();
            System.clearProperty("https.proxyHost");
            settings.forEach(System::setProperty);
            Disposable call =
                    model("openai-chat").call(hello(false)).onErrorComplete().subscribe();
            try (Socket client = proxy.accept()) {
                String line = new BufferedReader(new InputStreamReader(client.getInputStream(), UTF_8)).readLine();
                assertThat(line)
                        .isEqualTo("CONNECT " + URI.create(fake.baseUrl()).getAuthority() + " HTTP/1.1");
            } finally {
                call.dispose();
                System.setProperties(before);
            }
        }
    }

    @Test
    void tlsChecksTheCertificateAndTheHostName(@TempDir Path folder) throws Exception {
        try (TlsServer server = TlsServer.start(folder, "ip:127.0.0.1")) {
            String url = "https://127.0.0.1:" + server.port() + "/v1";
            Consumer<SslContextBuilder> trust = server::trust;
            ChatModel trusting =
                    provider(builder -> builder.baseUrl(url).tls(trust)).model("m");
            assertThat(complete(trusting, hello(false)).message().text()).isEqualTo("ok");

            for (HttpProvider refusing : List.of(
                    provider(builder -> builder.baseUrl(url)),
                    provider(builder -> builder.baseUrl(url.replace("127.0.0.1", "localhost"))
                            .tls(trust)))) {
                ModelException failure = failure(refusing.model("m"), hello(false));
                assertThat(failure.reason()).isEqualTo(FailureReason.CONNECTION_FAILED);
                assertThat(failure.retryable()).as(failure.getMessage()).isFalse();
            }
        }
    }
}
