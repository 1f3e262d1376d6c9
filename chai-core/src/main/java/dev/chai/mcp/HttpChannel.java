package dev.chai.mcp;

import io.modelcontextprotocol.modern.JsonRpc;
import io.modelcontextprotocol.modern.JsonRpc.JSONRPCMessage;
import io.modelcontextprotocol.modern.JsonRpc.JSONRPCRequest;
import io.modelcontextprotocol.modern.JsonRpc.JSONRPCResponse;
import io.modelcontextprotocol.modern.client.transport.McpHttpRequestHeaders;
import io.modelcontextprotocol.modern.client.transport.McpTransportRequest;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import org.springframework.core.ParameterizedTypeReference;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpMethod;
import org.springframework.http.MediaType;
import org.springframework.http.client.reactive.ReactorClientHttpConnector;
import org.springframework.http.codec.ServerSentEvent;
import org.springframework.web.reactive.function.client.ClientResponse;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.netty.http.client.HttpClient;
import reactor.netty.resources.ConnectionProvider;

/** Streamable HTTP, with the session that a server of the older generation may open. */
final class HttpChannel implements Channel {

    /** A response with a status other than 2xx. */
    static final class Refusal extends IOException {
        private static final long serialVersionUID = 1L;

        final int status;

        Refusal(int status, String body) {
            super(("it answered HTTP " + status + " " + body).strip());
            this.status = status;
        }
    }

    /** The server has forgotten the session, and so did not look at the request. */
    static final class Expired extends IOException {
        private static final long serialVersionUID = 1L;

        Expired(Throwable refusal) {
            super(refusal.getMessage());
        }
    }

    private static final ParameterizedTypeReference<ServerSentEvent<String>> EVENT =
            new ParameterizedTypeReference<>() {};
    private static final String SESSION = "Mcp-Session-Id";
    private static final Duration COURTESY = Duration.ofSeconds(2);
    private static final Duration TRUSTED_IDLE = Duration.ofSeconds(30);

    private final ConnectionProvider pool = ConnectionProvider.builder("chai-mcp")
            .maxConnections(10_000)
            .pendingAcquireMaxCount(10_000)
            // Node and uvicorn close an idle connection after 5 s, and a call that meets the close cannot be repeated.
            .maxIdleTime(Duration.ofSeconds(4))
            .build();
    private final URI url;
    private final WebClient client;
    private volatile @Nullable String session;
    private volatile @Nullable String version;
    private volatile boolean failed;
    private volatile long lastAnswer;

    HttpChannel(URI url, Map<String, String> headers) {
        this.url = url;
        HttpClient http = HttpClient.create(pool).disableRetry(true).proxyWithSystemProperties();
        http.warmup().block();
        client = WebClient.builder()
                .clientConnector(new ReactorClientHttpConnector(http))
                .codecs(codecs -> codecs.defaultCodecs().maxInMemorySize(MAX_MESSAGE_SIZE))
                .defaultHeaders(all -> headers.forEach(all::set))
                .build();
    }

    @Override
    public Mono<JSONRPCResponse> request(McpTransportRequest request) {
        boolean older = Session.isOlder(request.protocolVersion());
        boolean inSession = older && session != null;
        WebClient.RequestBodySpec post = start(HttpMethod.POST);
        if (!older) {
            post.headers(all -> McpHttpRequestHeaders.forRequest(request).forEach(all::set));
        }
        AtomicReference<@Nullable ServerSentEvent<String>> mark = new AtomicReference<>();
        AtomicBoolean open = new AtomicBoolean(true);
        return response(post.bodyValue(MAPPER.writeValueAsBytes(request.message())), mark)
                // Not for what follows: when a resumption is refused, the request has already run.
                .onErrorMap(
                        error -> inSession && error instanceof Refusal refusal && refusal.status == 404, Expired::new)
                .switchIfEmpty(resume(mark))
                .doOnNext(response -> answered(request, response))
                .doOnError(error -> failed = true)
                .doOnEach(signal -> open.set(false))
                .doOnCancel(() -> {
                    // To the newer generation, the closed connection is the cancellation.
                    if (open.get() && older && request.method().equals("tools/call")) {
                        courtesy(send(Channel.cancellation(request.message()))).subscribe();
                    }
                });
    }

    @Override
    public Mono<Void> send(JSONRPCMessage message) {
        return start(HttpMethod.POST)
                .bodyValue(MAPPER.writeValueAsBytes(message))
                .exchangeToMono(response ->
                        response.statusCode().is2xxSuccessful() ? response.releaseBody() : refusal(response));
    }

    @Override
    public boolean isTrusted() {
        return session == null || (!failed && System.nanoTime() - lastAnswer < TRUSTED_IDLE.toNanos());
    }

    @Override
    public Mono<Void> close() {
        Mono<Void> delete =
                session == null ? Mono.empty() : start(HttpMethod.DELETE).exchangeToMono(ClientResponse::releaseBody);
        return courtesy(delete).then(courtesy(Mono.defer(pool::disposeLater)));
    }

    private void answered(McpTransportRequest request, JSONRPCResponse response) {
        failed = false;
        lastAnswer = System.nanoTime();
        if (request.method().equals("initialize")
                && response.result() instanceof Map<?, ?> result
                && result.get("protocolVersion") instanceof String agreed) {
            version = agreed;
        }
    }

    /** A server may end a stream early, for the client to fetch the rest. That does not repeat the request. */
    private Mono<JSONRPCResponse> resume(AtomicReference<@Nullable ServerSentEvent<String>> mark) {
        Mono<JSONRPCResponse> rest = Mono.defer(() -> {
            ServerSentEvent<String> last = mark.get();
            if (last == null || version == null) {
                return Mono.error(new IOException("its response ended without an answer"));
            }
            return Mono.delay(Objects.requireNonNullElse(last.retry(), Duration.ofSeconds(1)))
                    .then(response(
                            start(HttpMethod.GET).header("Last-Event-ID", Objects.requireNonNull(last.id())), mark));
        });
        return rest.repeat().next();
    }

    private Mono<JSONRPCResponse> response(
            WebClient.RequestHeadersSpec<?> request, AtomicReference<@Nullable ServerSentEvent<String>> mark) {
        return request.exchangeToFlux(response -> messages(response, mark))
                .<JSONRPCResponse>handle((text, sink) -> {
                    try {
                        JSONRPCMessage message = JsonRpc.deserializeMessage(JSON, text);
                        if (message instanceof JSONRPCResponse response) {
                            sink.next(response);
                        } else if (message instanceof JSONRPCRequest question) {
                            courtesy(send(Channel.answer(question))).subscribe();
                        }
                    } catch (IOException | IllegalArgumentException e) {
                        sink.error(new IOException("it sent something that is not JSON-RPC"));
                    }
                })
                .next();
    }

    private Flux<String> messages(ClientResponse response, AtomicReference<@Nullable ServerSentEvent<String>> mark) {
        if (!response.statusCode().is2xxSuccessful()) {
            return HttpChannel.<String>refusal(response).flux();
        }
        HttpHeaders headers = response.headers().asHttpHeaders();
        if (version == null) {
            session = headers.getFirst(SESSION);
        }
        if (!MediaType.TEXT_EVENT_STREAM.isCompatibleWith(headers.getContentType())) {
            return response.bodyToMono(String.class).flux();
        }
        return response.bodyToFlux(EVENT)
                .doOnNext(event -> mark.set(event.id() == null ? mark.get() : event))
                .filter(event -> event.event() == null || event.event().equals("message"))
                .mapNotNull(ServerSentEvent::data)
                .filter(data -> !data.isBlank());
    }

    private WebClient.RequestBodySpec start(HttpMethod method) {
        return client.method(method)
                .uri(url)
                .contentType(MediaType.APPLICATION_JSON)
                .accept(MediaType.APPLICATION_JSON, MediaType.TEXT_EVENT_STREAM)
                .headers(all -> {
                    if (version != null) {
                        all.set("MCP-Protocol-Version", version);
                    }
                    if (session != null) {
                        all.set(SESSION, session);
                    }
                });
    }

    private static <T> Mono<T> refusal(ClientResponse response) {
        return response.bodyToMono(String.class)
                .defaultIfEmpty("")
                .flatMap(body -> Mono.error(new Refusal(response.statusCode().value(), body)));
    }

    /** For a message that no caller waits on. */
    private static Mono<Void> courtesy(Mono<Void> message) {
        return message.timeout(COURTESY).onErrorComplete();
    }
}
