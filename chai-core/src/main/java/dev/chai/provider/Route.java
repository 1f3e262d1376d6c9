package dev.chai.provider;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.chai.internal.threads.Threads;
import dev.chai.model.internal.Secrets;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.URISyntaxException;
import java.time.Duration;
import java.util.Base64;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import org.springframework.util.StringUtils;
import reactor.core.publisher.Mono;
import reactor.netty.http.client.HttpClient;
import reactor.netty.transport.ProxyProvider;

/** How connections reach a provider: as the JVM's proxy properties say, directly, or through a proxy of its own. */
interface Route {

    Route JVM_DEFAULT = (http, connectTimeout) -> http.proxyWithSystemProperties();
    Route DIRECT = (http, connectTimeout) -> http;

    /** Reads the {@code proxy} setting. No error quotes it, since it may hold a password. */
    static Route parse(@Nullable String setting) {
        if (setting == null || setting.isBlank()) {
            return JVM_DEFAULT;
        }
        return setting.strip().equalsIgnoreCase("none") ? DIRECT : Proxy.parse(setting.strip());
    }

    HttpClient configure(HttpClient http, Duration connectTimeout);

    default Secrets addSecretsTo(Secrets secrets) {
        return secrets;
    }

    /** An HTTP proxy, which is asked for a tunnel to the provider. */
    final class Proxy implements Route {

        private static final String ADVICE = "proxy must be none, or an http URL with no path, such as"
                + " http://user:password@proxy.example.com:3128, with user and password percent-encoded";

        private final Authority authority;
        private final @Nullable String user;
        private final String password;
        private volatile @Nullable InetSocketAddress address;

        private Proxy(Authority authority) {
            this.authority = authority;
            String[] login =
                    Objects.requireNonNullElse(authority.userInfo(), "").split(":", 2);
            this.user = authority.userInfo() == null ? null : StringUtils.uriDecode(login[0], UTF_8);
            this.password = login.length == 2 ? StringUtils.uriDecode(login[1], UTF_8) : "";
        }

        private static Proxy parse(String text) {
            try {
                URI uri = new URI(text);
                Authority authority = Authority.of(uri);
                if (authority == null || !"http".equals(uri.getScheme())) {
                    throw new IllegalArgumentException(ADVICE);
                }
                Assert.isTrue(
                        uri.getRawPath().matches("/?") && uri.getRawQuery() == null && uri.getRawFragment() == null,
                        ADVICE);
                return new Proxy(authority);
            } catch (URISyntaxException e) {
                throw new IllegalArgumentException(ADVICE + " (" + e.getReason() + ")");
            }
        }

        @Override
        public HttpClient configure(HttpClient http, Duration connectTimeout) {
            HttpClient tunnel = http.proxy(spec -> {
                ProxyProvider.Builder proxy = spec.type(ProxyProvider.Proxy.HTTP)
                        .socketAddress(() -> Objects.requireNonNull(address))
                        .connectTimeoutMillis(connectTimeout.toMillis());
                if (user != null) {
                    proxy.username(user).password(name -> password);
                }
            });
            // Given a name, Reactor Netty would look it up on the calling thread, which may be an event loop.
            Mono<?> lookUp = Mono.fromCallable(
                            () -> address = new InetSocketAddress(InetAddress.getByName(authority.host()), port()))
                    .subscribeOn(Threads.IO);
            return tunnel.mapConnect(lookUp::then);
        }

        @Override
        public Secrets addSecretsTo(Secrets secrets) {
            return user == null
                    ? secrets
                    : secrets.and(user)
                            .and(password)
                            .and(Base64.getEncoder().encodeToString((user + ":" + password).getBytes(UTF_8)));
        }

        private int port() {
            return authority.port() < 0 ? 80 : authority.port();
        }

        @Override
        public String toString() {
            return authority.host() + ":" + port();
        }
    }
}
