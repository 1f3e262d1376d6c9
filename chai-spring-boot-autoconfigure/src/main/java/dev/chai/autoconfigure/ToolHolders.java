package dev.chai.autoconfigure;

import dev.chai.mcp.McpServer;
import dev.chai.springai.SpringAiTools;
import dev.chai.tool.Tool;
import java.util.List;
import org.springframework.ai.tool.ToolCallback;
import org.springframework.ai.tool.ToolCallbackProvider;
import org.springframework.util.ClassUtils;

/** The kinds of bean whose tools only the object itself can tell. */
final class ToolHolders {

    static final boolean MCP = isPresent("io.modelcontextprotocol.modern.client.McpClient")
            && isPresent("io.modelcontextprotocol.json.jackson3.JacksonMcpJsonMapper");
    private static final boolean SPRING_AI = isPresent("org.springframework.ai.tool.ToolCallback");

    private ToolHolders() {}

    static boolean isHolder(Class<?> type) {
        return Tool.class.isAssignableFrom(type)
                || type == McpServers.class
                || (MCP && type == McpServer.class)
                || (SPRING_AI
                        && (ToolCallback.class.isAssignableFrom(type)
                                || ToolCallbackProvider.class.isAssignableFrom(type)));
    }

    static List<Tool> toolsOf(Object holder) {
        if (holder instanceof Tool tool) {
            return List.of(tool);
        } else if (holder instanceof McpServers servers) {
            return servers.tools();
        } else if (MCP && holder instanceof McpServer server) {
            return server.tools();
        } else if (SPRING_AI && holder instanceof ToolCallback callback) {
            return List.of(SpringAiTools.of(callback));
        } else if (SPRING_AI && holder instanceof ToolCallbackProvider provider) {
            return SpringAiTools.from(provider);
        }
        // A @Bean method returned null.
        return List.of();
    }

    private static boolean isPresent(String name) {
        return ClassUtils.isPresent(name, ToolHolders.class.getClassLoader());
    }
}
