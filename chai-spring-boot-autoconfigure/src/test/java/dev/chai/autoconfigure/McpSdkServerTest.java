package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.agent.Agent;
import dev.chai.autoconfigure.mcp.ChaiMcpAutoConfiguration;
import io.modelcontextprotocol.json.McpJsonDefaults;
import io.modelcontextprotocol.modern.McpSchema;
import io.modelcontextprotocol.modern.server.McpAsyncResponse;
import io.modelcontextprotocol.modern.server.McpRequestContext;
import io.modelcontextprotocol.modern.server.McpServer;
import io.modelcontextprotocol.modern.server.feature.McpAsyncTool;
import io.modelcontextprotocol.modern.server.feature.McpAsyncToolRepository;
import io.modelcontextprotocol.modern.server.feature.ToolsFeature;
import io.modelcontextprotocol.modern.server.feature.ToolsPage;
import io.modelcontextprotocol.modern.server.transport.HttpServletMcpTransport;
import io.modelcontextprotocol.modern.server.transport.StdioMcpTransport;
import java.net.InetAddress;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.tomcat.servlet.TomcatServletWebServerFactory;
import org.springframework.boot.web.server.WebServer;
import org.springframework.boot.web.servlet.ServletRegistrationBean;
import reactor.core.publisher.Mono;

/** The SDK's own server of protocol 2026-07-28, which the reference server does not speak. */
class McpSdkServerTest extends ContextTest {

    static final class Regions implements McpAsyncToolRepository {

        // Over HTTP, the server refuses a call that does not repeat this argument in a header.
        private static final Map<String, Object> REGION = Map.of("type", "string", "x-mcp-header", "Region");
        private static final McpSchema.Tool WHERE = McpSchema.Tool.builder(
                        "where", Map.of("type", "object", "properties", Map.of("region", REGION)))
                .build();

        public static void main(String[] args) {
            new StdioMcpTransport(server(), McpJsonDefaults.getMapper()).start().block();
        }

        static McpServer server() {
            return McpServer.builder()
                    .serverInfo(McpSchema.Implementation.builder("regions", "1").build())
                    .feature(ToolsFeature.ofAsync(new Regions()))
                    .build();
        }

        @Override
        public Mono<ToolsPage> list(McpRequestContext context, @Nullable String cursor) {
            return Mono.just(ToolsPage.of(List.of(WHERE)));
        }

        @Override
        public Mono<McpAsyncTool> find(McpRequestContext context, String name) {
            return Mono.just(McpAsyncTool.of(
                    WHERE,
                    (caller, request) -> Mono.just(McpAsyncResponse.result(McpSchema.CallToolResult.builder()
                            .structuredContent(request.arguments())
                            .build()))));
        }
    }

    @Test
    void worksOverBothTransports() {
        TomcatServletWebServerFactory tomcat = new TomcatServletWebServerFactory(0);
        tomcat.setAddress(InetAddress.getLoopbackAddress());
        WebServer http = tomcat.getWebServer(new ServletRegistrationBean<>(
                HttpServletMcpTransport.builder(Regions.server()).build(), "/mcp"));
        http.start();
        try {
            app("chai.agent.model: fake:m")
                    .withConfiguration(AutoConfigurations.of(ChaiMcpAutoConfiguration.class))
                    .withPropertyValues(
                            "chai.mcp.servers.http.url=http://127.0.0.1:" + http.getPort() + "/mcp",
                            "chai.mcp.servers.stdio.command=" + Path.of(System.getProperty("java.home"), "bin", "java"),
                            "chai.mcp.servers.stdio.args=-XX:TieredStopAtLevel=1," + Regions.class.getName(),
                            "chai.mcp.servers.stdio.env.CLASSPATH=" + System.getProperty("java.class.path"))
                    .run(context -> assertThat(List.of("http_where", "stdio_where"))
                            .map(tool -> call(context.getBean(Agent.class), tool, "{\"region\":\"Zürich\"}"))
                            .containsOnly("{\"region\":\"Zürich\"}"));
        } finally {
            http.stop();
            http.destroy();
        }
    }
}
