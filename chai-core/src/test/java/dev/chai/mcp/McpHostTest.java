package dev.chai.mcp;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.provider.RawServer;
import java.net.URI;
import java.nio.file.Files;
import java.util.Properties;
import org.junit.jupiter.api.Test;
import reactor.netty.DisposableServer;

/** A proxy leads the name to a loopback server, so it is not looked up. */
class McpHostTest extends McpFixture {

    @Test
    void aHostMayHaveAnUnderscore() throws Exception {
        DisposableServer http = new ScriptedServer(true, Files.createFile(folder.resolve("journal"))).listen();
        opened.push(http::disposeNow);
        Properties before = (Properties) System.getProperties().clone();
        try (RawServer proxy = new RawServer()) {
            proxy.tunnelTo(http.port());
            System.setProperty("http.proxyHost", "127.0.0.1");
            System.setProperty(
                    "http.proxyPort", "" + URI.create("//" + proxy.authority()).getPort());

            McpServer server = connect(ScriptedServer.overHttp("s", http.port()).url("http://order_tools:8080/mcp"));

            assertThat(server.tools()).isNotEmpty();
            assertThat(proxy.heads).isNotEmpty().allMatch(head -> head.startsWith("CONNECT order_tools:8080 "));
        } finally {
            System.setProperties(before);
        }
    }
}
