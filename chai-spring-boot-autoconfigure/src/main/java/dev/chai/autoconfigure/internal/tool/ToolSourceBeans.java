package dev.chai.autoconfigure.internal.tool;

import dev.chai.mcp.McpServer;
import dev.chai.springai.SpringAiTools;
import dev.chai.tool.Tool;
import java.util.List;
import org.springframework.ai.tool.ToolCallback;
import org.springframework.ai.tool.ToolCallbackProvider;
import org.springframework.util.ClassUtils;

/** The kinds of bean that are tools or supply tools. Their tools are known from the instance, not from the class. */
final class ToolSourceBeans {

    static final boolean MCP = isPresent("io.modelcontextprotocol.modern.client.McpClient")
            && isPresent("io.modelcontextprotocol.json.jackson3.JacksonMcpJsonMapper");
    private static final boolean SPRING_AI = isPresent("org.springframework.ai.tool.ToolCallback");

    private ToolSourceBeans() {}

    static boolean isSource(Class<?> type) {
        return Tool.class.isAssignableFrom(type)
                || type == McpServers.class
                || (MCP && type == McpServer.class)
                || (SPRING_AI && ToolCallback.class.isAssignableFrom(type))
                || (SPRING_AI && ToolCallbackProvider.class.isAssignableFrom(type));
    }

    static List<Tool> toolsOf(Object source) {
        if (source instanceof Tool tool) {
            return List.of(tool);
        } else if (source instanceof McpServers servers) {
            return servers.tools();
        } else if (MCP && source instanceof McpServer server) {
            return server.tools();
        } else if (SPRING_AI && source instanceof ToolCallback callback) {
            return List.of(SpringAiTools.of(callback));
        } else if (SPRING_AI && source instanceof ToolCallbackProvider provider) {
            return SpringAiTools.from(provider);
        }
        // A @Bean method returned null.
        return List.of();
    }

    private static boolean isPresent(String name) {
        return ClassUtils.isPresent(name, ToolSourceBeans.class.getClassLoader());
    }
}
