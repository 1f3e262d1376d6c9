package dev.chai.autoconfigure.internal.properties;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationPropertiesSource;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * The properties of an entry of {@code chai.mcp.servers}. Null is unset.
 *
 * @param command Program to run, without a shell, and to talk to over stdio.
 * @param args Arguments of the program.
 * @param env Variables of the program, which inherits only a few harmless ones.
 * @param url Endpoint for streamable HTTP.
 * @param headers Headers to add to every request.
 * @param tools The only tools to offer, by the server's names. Unset, all are offered.
 * @param excludeTools Tools to leave out, by the server's names.
 * @param requiresApproval Tools that pause for a person's decision, by the server's names, or "*" for all.
 * @param idempotent Tools whose calls may be sent again after a timeout, by the server's names, or "*" for all. Those
 *     that the server marks as read-only or idempotent need not be listed.
 * @param timeout Limit on each call, in place of the agent's tool timeout.
 * @param maxConcurrency Most calls in flight at once, over all of the server's tools.
 * @param startupTimeout Limit on connecting and listing the tools, on a ping, on each reconnection, and on the wait for
 *     a stopped call's late reply.
 */
@ConfigurationPropertiesSource
public record McpServerProperties(
        @Nullable String command,
        @DefaultValue List<String> args,
        @DefaultValue Map<String, String> env,
        @Nullable String url,
        @DefaultValue Map<String, String> headers,
        @Nullable List<String> tools,
        @DefaultValue List<String> excludeTools,
        @DefaultValue List<String> requiresApproval,
        @DefaultValue List<String> idempotent,
        @Nullable Duration timeout,
        @Nullable Integer maxConcurrency,
        @Nullable Duration startupTimeout) {

    public McpServerProperties {
        command = PropertyValues.text(command);
        url = PropertyValues.text(url);
    }

    /** Leaves out all that may hold a secret: the arguments, the variables, the URL and the headers. */
    @Override
    public String toString() {
        return "McpServerProperties[command=" + command + ", tools=" + tools + "]";
    }
}
