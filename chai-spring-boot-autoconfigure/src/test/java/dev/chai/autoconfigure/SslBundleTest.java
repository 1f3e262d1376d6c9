package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsServer;
import dev.chai.agent.Agent;
import dev.chai.agent.AgentError;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.ssl.SslAutoConfiguration;
import org.springframework.boot.ssl.SslBundles;

class SslBundleTest extends ContextTest {

    private static final byte[] REPLY = """
            {"choices":[{"message":{"role":"assistant","content":"secure"},"finish_reason":"stop"}]}""".getBytes(StandardCharsets.UTF_8);

    @Test
    void trustsAServerOnlyThroughTheBundle(@TempDir Path folder) throws Exception {
        Path store = folder.resolve("store.p12");
        String keytool =
                Path.of(System.getProperty("java.home"), "bin", "keytool").toString();
        assertThat(new ProcessBuilder(
                                keytool,
                                "-genkeypair",
                                "-keyalg",
                                "EC",
                                "-dname",
                                "CN=test",
                                "-ext",
                                "san=ip:127.0.0.1",
                                "-storepass",
                                "changeit",
                                "-keystore",
                                store.toString())
                        .start()
                        .waitFor())
                .isZero();
        HttpsServer server = HttpsServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/", exchange -> {
            exchange.getResponseHeaders().set("Content-Type", "application/json");
            exchange.sendResponseHeaders(200, REPLY.length);
            exchange.getResponseBody().write(REPLY);
            exchange.close();
        });
        try {
            app("""
                    spring.ssl.bundle.jks.corp:
                      keystore: {location: '%1$s', password: changeit}
                      truststore: {location: '%1$s', password: changeit}
                    chai.agent.retry.max-attempts: 1
                    chai.agents: {trusting.model: 'corp:m', wary.model: 'plain:m'}
                    chai.providers.corp: {base-url: 'https://127.0.0.1:%2$d/v1', ssl-bundle: corp}
                    chai.providers.plain: {base-url: 'https://127.0.0.1:%2$d/v1'}
                    """.formatted(store.toUri(), server.getAddress().getPort()))
                    .withConfiguration(AutoConfigurations.of(SslAutoConfiguration.class))
                    .run(context -> {
                        server.setHttpsConfigurator(new HttpsConfigurator(context.getBean(SslBundles.class)
                                .getBundle("corp")
                                .createSslContext()));
                        server.start();

                        assertThat(context.getBean("trusting", Agent.class)
                                        .generate("hi")
                                        .text())
                                .isEqualTo("secure");
                        assertThatThrownBy(() ->
                                        context.getBean("wary", Agent.class).generate("hi"))
                                .isInstanceOf(AgentError.class)
                                .hasStackTraceContaining("certification path");
                    });
        } finally {
            server.stop(0);
        }
    }
}
