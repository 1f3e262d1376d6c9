package dev.chai.autoconfigure.mcp;

import dev.chai.autoconfigure.ChaiAutoConfiguration;
import dev.chai.autoconfigure.internal.properties.ChaiProperties;
import dev.chai.autoconfigure.internal.tool.McpServers;
import dev.chai.autoconfigure.internal.tool.ToolDiscovery;
import java.util.Locale;
import org.springframework.boot.actuate.endpoint.SanitizingFunction;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Lazy;

/** Connects to the servers of {@code chai.mcp.servers}, or reports that the MCP SDK is missing. */
@AutoConfiguration(after = ChaiAutoConfiguration.class)
@ConditionalOnBean(ToolDiscovery.class)
public final class ChaiMcpAutoConfiguration {

    @Bean
    @Lazy(false)
    McpServers chaiMcpServers(ChaiProperties properties) {
        return new McpServers(properties.mcp().servers());
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(SanitizingFunction.class)
    static class SanitizingConfiguration {

        @Bean
        SanitizingFunction chaiMcpSanitizingFunction() {
            return SanitizingFunction.sanitizeValue()
                    .ifKeyMatches(key -> key.toLowerCase(Locale.ROOT)
                            .matches("chai[._]mcp[._]servers.+[._](env|headers|args|url)([._\\[].*)?"));
        }
    }
}
