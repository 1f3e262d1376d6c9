package dev.chai.mcp;

import dev.chai.internal.threads.Threads;
import dev.chai.mcp.ResponseReader.ResumePoint;
import io.modelcontextprotocol.modern.JsonRpc.JSONRPCMessage;
import io.modelcontextprotocol.modern.JsonRpc.JSONRPCRequest;
import io.modelcontextprotocol.modern.JsonRpc.JSONRPCResponse;
import io.modelcontextprotocol.modern.client.transport.McpHttpRequestHeaders;
import io.modelcontextprotocol.modern.client.transport.McpTransportRequest;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.handler.codec.http.HttpMethod;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import reactor.core.Disposable;
import reactor.core.Disposables;
import reactor.core.publisher.Mono;
import reactor.core.publisher.MonoSink;
import reactor.netty.ByteBufFlux;
import reactor.netty.http.client.HttpClient;
import reactor.netty.http.client.HttpClientResponse;
import reactor.netty.resources.ConnectionProvider;
import reactor.netty.resources.LoopResources;

/** Streamable HTTP, with the session that a server of the older generation may open. */
final class HttpChannel implements Channel {

    /** A response with a status other than 2xx. */
    static final class ErrorStatus extends IOException {
        private static final long serialVersionUID = 1L;

        final int status;

        ErrorStatus(int status, String body) {
            super(("it answered HTTP " + status + " " + body).strip());
            this.status = status;
        }
    }

    /** The server has forgotten the session, and so did not look at the request. */
    static final class SessionExpired extends IOException {
        private static final long serialVersionUID = 1L;

        SessionExpired(Throwable refusal) {
            super(refusal.getMessage());
        }
    }

    private static final String SESSION = "Mcp-Session-Id";
    private static final Duration BEST_EFFORT_TIMEOUT = Duration.ofSeconds(2);
    private static final Duration TRUSTED_IDLE = Duration.ofSeconds(30);

    private final ConnectionProvider pool = ConnectionProvider.builder("chai-mcp")
            .maxConnections(10_000)
            .pendingAcquireMaxCount(10_000)
            // The call's timeout bounds the wait. The pool's timeout would run on Reactor's shared scheduler.
            .pendingAcquireTimeout(Duration.ZERO)
            // Node and uvicorn close an idle connection after 5 s, and a call that meets the close cannot be repeated.
            .maxIdleTime(Duration.ofSeconds(4))
            .build();
    private final URI url;
    private final HttpClient client;
    private volatile @Nullable String session;
    private volatile @Nullable String version;
    // A request has failed or been stopped, and nothing has been answered since.
    private volatile boolean doubted;
    private volatile long lastAnswer;

    HttpChannel(URI url, Map<String, String> headers, LoopResources loop) {
        this.url = url;
        client = HttpClient.create(pool)
                // The proxy comes first, since runOn would add a resolver for names that only a proxy may know.
                .proxyWithSystemProperties()
                .runOn(loop)
                .disableRetry(true)
                .headers(all -> {
                    headers.forEach(all::set);
                    all.set("Content-Type", "application/json");
                    all.set("Accept", "application/json, text/event-stream");
                });
        client.warmup().block();
    }

    /** Stops the loop directly, since {@code disposeLater} needs Reactor's shared scheduler. */
    static void stop(LoopResources loop) {
        var unused = loop.onClient(LoopResources.DEFAULT_NATIVE).shutdownGracefully(0, 2, TimeUnit.SECONDS);
    }

    @Override
    public Mono<JSONRPCResponse> request(McpTransportRequest request, RequestTracker tracker) {
        boolean older = Session.isOlder(request.protocolVersion());
        boolean inSession = older && session != null;
        byte[] json = MAPPER.writeValueAsBytes(request.message());
        AtomicBoolean open = new AtomicBoolean(true);
        Runnable cancel = () -> {
            if (open.get() && older) {
                doubted = true;
                bestEffort(send(Channel.cancellation(request.message()))).subscribe();
            } else if (open.get()) {
                // To the newer generation, the closed connection is the cancellation.
                tracker.giveUp();
            }
        };
        // The body is asked for once there is a connection, and nothing is written before the body.
        Mono<ByteBuf> body = Mono.defer(() -> tracker.begin(cancel)
                ? Mono.just(Unpooled.wrappedBuffer(json))
                : Mono.error(new CancellationException()));
        Map<String, String> headers = new LinkedHashMap<>();
        if (!older) {
            McpHttpRequestHeaders.forRequest(request).forEach(headers::put);
        }
        ResumePoint resumePoint = new ResumePoint();
        return response(start(HttpMethod.POST, headers).send(body), resumePoint, tracker)
                // Only the first response can mean expiry. If a resumption is refused, the request has already run.
                .onErrorMap(
                        error -> inSession && error instanceof ErrorStatus refusal && refusal.status == 404, error -> {
                            tracker.refused();
                            return new SessionExpired(error);
                        })
                .switchIfEmpty(resume(resumePoint, tracker))
                .doOnNext(response -> answered(request, response))
                .doOnError(error -> doubted = true)
                .doOnEach(signal -> open.set(false));
    }

    @Override
    public Mono<Void> send(JSONRPCMessage message) {
        return start(HttpMethod.POST, Map.of())
                .send(Mono.fromSupplier(() -> Unpooled.wrappedBuffer(MAPPER.writeValueAsBytes(message))))
                .response((head, body) -> isSuccess(head) ? body.then() : HttpChannel.<Void>refusal(head, body))
                .then();
    }

    @Override
    public boolean isTrusted() {
        return session == null || (!doubted && System.nanoTime() - lastAnswer < TRUSTED_IDLE.toNanos());
    }

    @Override
    public Mono<Void> close() {
        Mono<Void> delete = session == null
                ? Mono.empty()
                : start(HttpMethod.DELETE, Map.of()).response().then();
        return bestEffort(delete).then(bestEffort(Mono.defer(pool::disposeLater)));
    }

    private void answered(McpTransportRequest request, JSONRPCResponse response) {
        doubted = false;
        lastAnswer = System.nanoTime();
        if (request.method().equals("initialize")
                && response.result() instanceof Map<?, ?> result
                && result.get("protocolVersion") instanceof String agreed) {
            version = agreed;
        }
    }

    /** A server may end a stream early, for the client to fetch the rest. Resuming does not repeat the request. */
    private Mono<JSONRPCResponse> resume(ResumePoint resumePoint, RequestTracker tracker) {
        Mono<JSONRPCResponse> rest = Mono.defer(() -> {
            String last = resumePoint.eventId;
            if (last == null || version == null) {
                return Mono.error(new IOException("its response ended without an answer"));
            }
            return Mono.delay(resumePoint.retry, Threads.ENGINE)
                    .then(response(start(HttpMethod.GET, Map.of("Last-Event-ID", last)), resumePoint, tracker));
        });
        return rest.repeat().next();
    }

    private Mono<JSONRPCResponse> response(
            HttpClient.ResponseReceiver<?> request, ResumePoint resumePoint, RequestTracker tracker) {
        return request.<JSONRPCResponse>response((head, body) -> {
                    if (!isSuccess(head)) {
                        return refusal(head, body);
                    }
                    if (version == null) {
                        session = head.responseHeaders().get(SESSION);
                    }
                    String type = head.responseHeaders().get("Content-Type", "");
                    boolean events = type.toLowerCase(Locale.ROOT).startsWith("text/event-stream");
                    return Mono.create(sink -> {
                        var reader = new ResponseReader(events, resumePoint, message -> receive(message, sink));
                        read(body, reader, sink, tracker);
                    });
                })
                .next();
    }

    private static void read(
            ByteBufFlux body, ResponseReader reader, MonoSink<JSONRPCResponse> sink, RequestTracker tracker) {
        Disposable.Composite reading = Disposables.composite(reader::close);
        sink.onDispose(reading);
        reading.add(body.subscribe(
                chunk -> {
                    try {
                        reader.read(ByteBufUtil.getBytes(chunk));
                    } catch (Throwable e) {
                        tracker.fail(e);
                    }
                },
                sink::error,
                () -> {
                    try {
                        reader.finish();
                        sink.success();
                    } catch (Throwable e) {
                        tracker.fail(e);
                    }
                }));
    }

    private void receive(JSONRPCMessage message, MonoSink<JSONRPCResponse> sink) {
        if (message instanceof JSONRPCResponse response) {
            sink.success(response);
        } else if (message instanceof JSONRPCRequest question) {
            bestEffort(send(Channel.answer(question))).subscribe();
        }
    }

    private HttpClient.RequestSender start(HttpMethod method, Map<String, String> headers) {
        return client.headers(all -> {
                    if (version != null) {
                        all.set("MCP-Protocol-Version", version);
                    }
                    if (session != null) {
                        all.set(SESSION, session);
                    }
                    headers.forEach(all::set);
                })
                .request(method)
                .uri(url.toASCIIString());
    }

    private static boolean isSuccess(HttpClientResponse head) {
        return head.status().code() / 100 == 2;
    }

    private static <T> Mono<T> refusal(HttpClientResponse head, ByteBufFlux body) {
        return Mono.using(
                MessageBuffer::new,
                text -> body.asByteArray()
                        .doOnNext(chunk -> text.append(chunk, 0, chunk.length))
                        .takeUntil(chunk -> text.length() > MessageBuffer.SMALL)
                        .then(Mono.<T>error(() -> new ErrorStatus(head.status().code(), text.start()))),
                MessageBuffer::close);
    }

    /** Gives a short time limit to a message that no caller waits on, and ignores its failure. */
    private static Mono<Void> bestEffort(Mono<Void> message) {
        return message.timeout(BEST_EFFORT_TIMEOUT, Threads.ENGINE).onErrorComplete();
    }
}
