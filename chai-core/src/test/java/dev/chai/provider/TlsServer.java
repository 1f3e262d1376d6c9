package dev.chai.provider;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.List;
import javax.net.ssl.KeyManagerFactory;
import reactor.core.publisher.Mono;
import reactor.netty.DisposableServer;
import reactor.netty.http.server.HttpServer;

/** A loopback https server with a self-signed certificate, which answers "ok" in the Chat protocol. */
record TlsServer(DisposableServer server, X509Certificate certificate) implements AutoCloseable {

    private static final String OK = Calls.json("{'choices':[{'message':{'content':'ok'}}]}");

    /** Starts one whose certificate is for this name, such as {@code ip:127.0.0.1}. */
    static TlsServer start(Path folder, String name) throws Exception {
        Path file = folder.resolve("server.p12");
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "keytool").toString(), "-keystore", file.toString()));
        command.addAll(List.of(
                ("-genkeypair -alias a -keyalg EC -dname CN=test -storepass secret -ext san=" + name).split(" ")));
        assertThat(new ProcessBuilder(command).start().waitFor()).isZero();
        KeyStore store = KeyStore.getInstance(file.toFile(), "secret".toCharArray());
        KeyManagerFactory keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
        keys.init(store, "secret".toCharArray());
        SslContext context = SslContextBuilder.forServer(keys).build();
        DisposableServer server = HttpServer.create()
                .host("127.0.0.1")
                .secure(spec -> spec.sslContext(context))
                .handle((request, response) -> request.receive()
                        .then()
                        .then(response.sendString(Mono.just(OK)).then()))
                .bindNow();
        return new TlsServer(server, (X509Certificate) store.getCertificate("a"));
    }

    int port() {
        return server.port();
    }

    void trust(SslContextBuilder tls) {
        tls.trustManager(certificate);
    }

    @Override
    public void close() {
        server.disposeNow();
    }
}
