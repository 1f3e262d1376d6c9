package dev.chai.provider;

import static dev.chai.provider.Calls.complete;
import static dev.chai.provider.Calls.failure;
import static dev.chai.provider.Calls.hello;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.awaitility.Awaitility.await;

import dev.chai.model.ChatModel;
import dev.chai.model.FailureReason;
import dev.chai.model.ModelException;
import dev.chai.test.ReceivedRequest;
import dev.chai.test.Reply;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Base64;
import java.util.Properties;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import reactor.core.Disposable;

/** The proxy leads every host name to a loopback server, so no name is looked up. */
class ProxyTest extends ProviderFixture {

    private static final String LOGIN = "alice:p%40ss:w+rd";
    private static final String TOKEN = Base64.getEncoder().encodeToString("alice:p@ss:w+rd".getBytes(UTF_8));

    @AutoClose
    final RawServer proxy = new RawServer();

    private final String url = "http://" + proxy.authority();
    private final String urlWithLogin = "http://" + LOGIN + "@" + proxy.authority();
    private final URI target = URI.create(fake.baseUrl());

    @BeforeEach
    void leadToTheFake() {
        proxy.tunnelTo(target.getPort());
    }

    @Test
    void onlyItsOwnProviderUsesAProxyAndOnlyTheProxySeesTheLogin() {
        ChatModel proxied = provider(builder -> builder.proxy(urlWithLogin).maxConnections(1))
                .model("m");

        sent(model("openai-chat"), hello(false));
        assertThat(proxy.heads).isEmpty();
        sent(proxied, hello(false));
        sent(proxied, hello(true));

        assertThat(proxy.heads)
                .singleElement()
                .asString()
                .startsWith("CONNECT " + target.getAuthority() + " HTTP/1.1")
                .contains("Basic " + TOKEN)
                .doesNotContain(KEY);
        assertThat(fake.requests()).hasSize(3).allMatch(request -> request.header("proxy-authorization") == null);
    }

    @Test
    void httpsIsTunnelledAndItsHostNameChecked(@TempDir Path folder) throws Exception {
        try (TlsServer server = TlsServer.start(folder, "dns:llm.test")) {
            proxy.tunnelTo(server.port());
            ChatModel right = provider(builder -> builder.baseUrl("https://llm.test/v1")
                            .proxy(urlWithLogin)
                            .tls(server::trust))
                    .model("m");
            ChatModel wrong = provider(builder ->
                            builder.baseUrl("https://other.test/v1").proxy(url).tls(server::trust))
                    .model("m");

            assertThat(complete(right, hello(false)).message().text()).isEqualTo("ok");
            assertThat(failure(wrong, hello(false)))
                    .hasMessageContaining("No subject alternative DNS name matching other.test")
                    .matches(e -> !e.retryable());
            assertThat(proxy.heads.get(0)).startsWith("CONNECT llm.test:443 ").contains(TOKEN);
            assertThat(proxy.heads.get(1)).doesNotContainIgnoringCase("proxy-authorization");
        }
    }

    @Test
    void theSettingWinsOverTheJvmsProperties() throws Exception {
        Properties before = (Properties) System.getProperties().clone();
        try (RawServer jvmProxy = new RawServer()) {
            jvmProxy.tunnelTo(target.getPort());
            System.setProperty("https.proxyHost", "127.0.0.1");
            System.setProperty(
                    "https.proxyPort",
                    "" + URI.create("//" + jvmProxy.authority()).getPort());
            System.setProperty("http.nonProxyHosts", "none");

            sent(provider(builder -> builder.proxy("none")).model("m"), hello(false));
            sent(provider(builder -> builder.proxy(url)).model("m"), hello(false));
            assertThat(jvmProxy.heads).isEmpty();
            sent(provider(builder -> builder.baseUrl("http://llm.test/v1")).model("m"), hello(false));

            assertThat(jvmProxy.heads).singleElement().asString().startsWith("CONNECT llm.test:80 ");
            assertThat(proxy.heads).hasSize(1);
        } finally {
            System.setProperties(before);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"http", "https"})
    void aRefusedLoginIsMaskedAndNotRetried(String scheme) {
        proxy.respond(client -> RawServer.write(
                client, "HTTP/1.1 407 Not alice with p@ss:w+rd or " + TOKEN + "\r\ncontent-length: 0\r\n\r\n"));
        HttpProvider provider =
                provider(builder -> builder.baseUrl(scheme + "://llm.test/v1").proxy(urlWithLogin));

        ModelException failure = failure(provider.model("m"), hello(false));

        StringWriter printed = new StringWriter();
        failure.printStackTrace(new PrintWriter(printed));
        assertThat(failure).hasMessageContainingAll("through the proxy " + proxy.authority(), "407");
        assertThat(failure.retryable()).isFalse();
        assertThat(printed + " " + provider).doesNotContain("alice", "w+rd", TOKEN);
    }

    @Test
    void aSilentProxyFailsAtTheConnectTimeout() {
        proxy.respond(client -> {});
        ChatModel model = provider(builder -> builder.proxy(url).connectTimeout(Duration.ofMillis(300)))
                .model("m");

        ModelException failure = failure(model, hello(false));

        assertThat(failure.reason()).isEqualTo(FailureReason.CONNECTION_FAILED);
        assertThat(failure).hasMessageContaining("through the proxy").matches(ModelException::retryable);
        await().until(() -> proxy.connections.get(0).isClosed());
    }

    @Test
    void cancellingClosesTheTunnel() {
        fake.script(Reply.hang());
        Disposable call = provider(builder -> builder.proxy(url))
                .model("m")
                .call(hello(false))
                .subscribe();
        ReceivedRequest request = fake.awaitRequest(0);

        call.dispose();

        request.awaitClientClose();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "proxy:3128",
                "https://u:secret@proxy",
                "socks5://u:secret@proxy",
                "http://u:secret@proxy/path",
                "http://u:secret@proxy:99999",
                "http://u:secret@x@proxy",
                "http://u:secret%@proxy",
                "http://u:secret#@proxy"
            })
    void aBadProxyIsRefusedWithoutBeingQuoted(String bad) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> provider(builder -> builder.proxy(bad)))
                .withMessageStartingWith("proxy must be none, or an http URL")
                .withMessageNotContaining("secret")
                .withNoCause();
    }

    @ParameterizedTest
    @MethodSource("everyWay")
    void aHostMayHaveAnUnderscore(String protocol, boolean streamed) {
        String base = "http://shop_llm_1:11434" + target.getPath();
        HttpProvider provider = provider(
                Calls.protocol(protocol),
                builder -> builder.baseUrl(base + "?a=b%20c").proxy(url));

        sent(provider.model("m"), hello(streamed));

        assertThat(proxy.heads.get(0)).startsWith("CONNECT shop_llm_1:11434 ");
        assertThat(fake.awaitRequest(0).header("host")).isEqualTo("shop_llm_1:11434");
        assertThat(fake.awaitRequest(0).path()).startsWith(target.getPath()).endsWith("a=b%20c");
    }

    @Test
    void httpsToAHostWithAnUnderscoreIsRefusedAtOnce() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> provider(builder -> builder.baseUrl("https://shop_llm/v1")))
                .withMessageContaining("TLS refuses a host name with an underscore");
    }

    @ParameterizedTest
    @ValueSource(strings = {"http://u:secret@a_b/v1", "http://a_b:99999/v1", "http://a_b:x/v1", "http://a_b!/v1"})
    void anUnderscoreExcusesNothingElse(String bad) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> provider(builder -> builder.baseUrl(bad)))
                .withMessageStartingWith("base-url must be");
    }
}
