package dev.chai.autoconfigure.internal.tool;

import static dev.chai.autoconfigure.internal.properties.PropertyValues.ifSet;
import static dev.chai.autoconfigure.internal.properties.PropertyValues.resolved;
import static dev.chai.autoconfigure.internal.properties.PropertyValues.under;

import dev.chai.autoconfigure.internal.properties.ChaiConfigurationException;
import dev.chai.autoconfigure.internal.properties.McpServerProperties;
import dev.chai.mcp.McpServer;
import dev.chai.tool.Tool;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.springframework.util.Assert;

/** The servers of {@code chai.mcp.servers}, connected. */
public final class McpServers implements AutoCloseable {

    private final List<McpServer> servers = new ArrayList<>();

    public McpServers(Map<String, McpServerProperties> entries) {
        if (!entries.isEmpty() && !ToolSourceBeans.MCP) {
            throw new ChaiConfigurationException(
                    "chai.mcp.servers is set, but the MCP SDK is missing or too old.",
                    "Add the dependency io.modelcontextprotocol.sdk:mcp, version 2.2.0 or later.");
        }
        try {
            entries.forEach((name, properties) -> servers.add(connect(name, properties)));
        } catch (RuntimeException e) {
            close();
            throw e;
        }
    }

    public List<Tool> tools() {
        return servers.stream().flatMap(server -> server.tools().stream()).toList();
    }

    @Override
    public void close() {
        for (McpServer server : servers) {
            server.close();
        }
    }

    private static McpServer connect(String name, McpServerProperties properties) {
        String prefix = "chai.mcp.servers." + name;
        try {
            return under(prefix, () -> builder(name, properties).connect());
        } catch (IllegalStateException e) {
            String check = properties.url() == null
                    ? "Check that " + prefix + ".command runs with its args and env"
                    : "Check that the server is up, and " + prefix + ".url and its headers";
            throw new ChaiConfigurationException(
                    e.getMessage() + ".", check + ". If it is only slow, raise " + prefix + ".startup-timeout.");
        }
    }

    private static McpServer.Builder builder(String name, McpServerProperties properties) {
        McpServer.Builder builder = McpServer.builder(name)
                .excludeTools(properties.excludeTools())
                .requiresApproval(properties.requiresApproval())
                .idempotent(properties.idempotent());
        Assert.isTrue(properties.url() == null || properties.args().isEmpty(), "args go with command, not with url");
        String[] args =
                properties.args().stream().map(arg -> resolved("args", arg)).toArray(String[]::new);
        ifSet(properties.command(), command -> builder.command(resolved("command", command), args));
        ifSet(properties.url(), url -> builder.url(resolved("url", url)));
        properties.env().forEach((key, value) -> builder.env(key, resolved("env." + key, value)));
        properties.headers().forEach((key, value) -> builder.header(key, resolved("headers." + key, value)));
        ifSet(properties.tools(), builder::tools);
        ifSet(properties.timeout(), builder::timeout);
        ifSet(properties.maxConcurrency(), builder::maxConcurrency);
        ifSet(properties.startupTimeout(), builder::startupTimeout);
        return builder;
    }
}
