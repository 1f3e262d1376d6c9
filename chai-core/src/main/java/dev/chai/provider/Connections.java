package dev.chai.provider;

import dev.chai.internal.threads.Threads;
import dev.chai.model.FailureReason;
import dev.chai.model.ModelException;
import io.netty.channel.ChannelOption;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import java.net.URI;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Function;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;
import org.springframework.http.client.reactive.ClientHttpConnector;
import org.springframework.http.client.reactive.ReactorClientHttpConnector;
import org.springframework.web.reactive.function.client.ExchangeStrategies;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.netty.NettyPipeline;
import reactor.netty.http.client.HttpClient;
import reactor.netty.resources.ConnectionProvider;
import reactor.netty.resources.LoopResources;

/** One provider's pool, event loops and clients. Nothing starts before the first call. */
final class Connections {

    record Settings(
            int maxConnections,
            int maxPending,
            Duration connectTimeout,
            Duration maxIdleTime,
            Duration maxLifeTime,
            Route route,
            @Nullable Consumer<SslContextBuilder> tls,
            @Nullable Consumer<WebClient.Builder> customizer) {}

    /** The usual client, and one that opens a connection of its own for each request. */
    record Clients(WebClient pooled, WebClient fresh) {}

    private static final int MAX_HEADER_BYTES = 64 * 1024;
    private static final Duration FOREVER = Duration.ofMillis(Long.MAX_VALUE);

    private final String name;
    private final URI baseUrl;
    private final Settings settings;
    private final Mono<Clients> clients;
    private final AtomicInteger inFlight = new AtomicInteger();
    private final AtomicLong refused = new AtomicLong();
    private Mono<Void> shutdown = Mono.empty();
    private volatile @Nullable Clients started;
    private volatile boolean closed;

    Connections(String name, URI baseUrl, Settings settings) {
        this.baseUrl = baseUrl;
        this.name = name;
        this.settings = settings;
        // Starting reads trust stores, resolver files and native libraries, which an event loop must not do.
        this.clients = Mono.fromCallable(() -> {
                    try {
                        return start();
                    } catch (LinkageError e) {
                        // Reactor would only log the error, and leave the call to its timeout.
                        throw new IllegalStateException("A library that the HTTP client needs is missing or unfit", e);
                    }
                })
                .subscribeOn(Threads.IO)
                .doOnNext(ready -> started = ready)
                .cache(ready -> FOREVER, failure -> Duration.ZERO, () -> Duration.ZERO);
    }

    <T> Flux<T> withClients(Function<Clients, Flux<T>> use) {
        Clients ready = started;
        return ready != null ? Flux.defer(() -> use.apply(ready)) : clients.flatMapMany(use);
    }

    /** Takes a place among the calls that run or wait, or throws if none is free. {@link #leave} gives it back. */
    void enter() {
        requireOpen();
        long capacity = (long) settings.maxConnections() + settings.maxPending();
        if (inFlight.getAndUpdate(count -> count < capacity ? count + 1 : count) >= capacity) {
            refused.incrementAndGet();
            throw new ModelException(
                    FailureReason.OVERLOADED,
                    "All " + settings.maxConnections() + " connections are in use and " + settings.maxPending()
                            + " calls are waiting. Raise max-connections or max-pending, or send less at once");
        }
    }

    void leave() {
        inFlight.decrementAndGet();
    }

    HttpProvider.PoolStats stats() {
        return new HttpProvider.PoolStats(
                inFlight.get(), settings.maxConnections(), settings.maxPending(), refused.get());
    }

    boolean closed() {
        return closed;
    }

    static ModelException closedFailure() {
        return new ModelException(FailureReason.SHUTTING_DOWN, "The provider is closed");
    }

    private void requireOpen() {
        if (closed) {
            throw closedFailure();
        }
    }

    // Synchronized with close, so that nothing starts after it.
    private synchronized Clients start() throws SSLException {
        requireOpen();
        SslContext tls = baseUrl.getScheme().equals("https") ? sslContext() : null;
        ConnectionProvider pool = ConnectionProvider.builder("chai-" + name)
                .maxConnections(settings.maxConnections())
                // enter() bounds the queue, and the caller's deadline bounds the wait.
                .pendingAcquireMaxCount(-1)
                .pendingAcquireTimeout(Duration.ZERO)
                .maxIdleTime(settings.maxIdleTime())
                .maxLifeTime(settings.maxLifeTime())
                .evictInBackground(settings.maxIdleTime())
                .lifo()
                .build();
        // The provider has its own daemon threads, since Spring stops Reactor Netty's whenever any context closes.
        // One thread for two cores is plenty for waiting on models, and spares hand-offs between loops.
        LoopResources loops = LoopResources.create(
                "chai-" + name, Math.max(1, Runtime.getRuntime().availableProcessors() / 2), true);
        shutdown = Mono.whenDelayError(
                Mono.defer(pool::disposeLater),
                Mono.defer(() -> loops.disposeLater(Duration.ZERO, Duration.ofSeconds(2))));
        Json.tree(Json.object().toString()); // Loads Jackson here too.
        return new Clients(client(pool, loops, tls), client(ConnectionProvider.newConnection(), loops, tls));
    }

    private SslContext sslContext() throws SSLException {
        SslContextBuilder builder = SslContextBuilder.forClient();
        if (settings.tls() != null) {
            settings.tls().accept(builder);
        }
        return builder.build();
    }

    private WebClient client(ConnectionProvider pool, LoopResources loops, @Nullable SslContext tls) {
        // The route comes first, or runOn would add a resolver that looks up names which only a proxy may know.
        HttpClient http = settings.route()
                .configure(HttpClient.create(pool), settings.connectTimeout())
                .runOn(loops)
                .option(ChannelOption.CONNECT_TIMEOUT_MILLIS, (int)
                        Math.min(settings.connectTimeout().toMillis(), Integer.MAX_VALUE))
                .httpResponseDecoder(decoder -> decoder.maxHeaderSize(MAX_HEADER_BYTES))
                .doOnChannelInit((observer, channel, address) ->
                        channel.pipeline().addAfter(NettyPipeline.HttpCodec, null, new InterimResponses()))
                .followRedirect(false);
        if (tls != null) {
            http = http.secure(spec -> spec.sslContext(tls).handshakeTimeout(settings.connectTimeout()));
        }
        http.warmup().block();
        WebClient.Builder builder = WebClient.builder().clientConnector(connector(http));
        if (settings.customizer() == null) {
            // Chai reads and writes bytes itself, and the default codecs are slow to load.
            builder.exchangeStrategies(ExchangeStrategies.empty().build());
        } else {
            settings.customizer().accept(builder);
        }
        return builder.build();
    }

    /** Reactor Netty refuses a {@link URI} whose host has an underscore, but takes that host as a base for paths. */
    private ClientHttpConnector connector(HttpClient http) {
        if (baseUrl.getHost() != null) {
            return new ReactorClientHttpConnector(http);
        }
        String origin = baseUrl.getScheme() + "://" + baseUrl.getRawAuthority();
        ClientHttpConnector based = new ReactorClientHttpConnector(http.baseUrl(origin));
        return (method, uri, request) -> {
            String url = uri.toString();
            // A customizer's filter may have sent the request elsewhere.
            URI path = url.startsWith(origin + "/") ? URI.create(url.substring(origin.length())) : uri;
            return based.connect(method, path, request);
        };
    }

    synchronized void close() {
        closed = true;
        // The shutdown's timer may start a shared Reactor thread, which would keep the closing thread's class loader.
        shutdown.subscribeOn(Threads.IO).onErrorComplete().subscribe();
        shutdown = Mono.empty();
    }
}
