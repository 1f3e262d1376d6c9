package dev.chai.mcp;

import dev.chai.model.internal.Secrets;
import dev.chai.tool.Tool;
import dev.chai.tool.ToolPolicy;
import io.modelcontextprotocol.modern.McpSchema;
import java.net.URI;
import java.net.URISyntaxException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import reactor.core.publisher.Mono;
import reactor.netty.resources.LoopResources;

/**
 * A connected MCP server and the tools that it listed. It is thread-safe, and reconnects when a call finds the server
 * dead or hung. Close it to end its process or session.
 */
public final class McpServer implements AutoCloseable {

    private final Connection connection;
    private final List<Tool> tools;

    private McpServer(Connection connection, List<Tool> tools) {
        this.connection = connection;
        this.tools = tools;
    }

    /** Starts to describe a server. Its name is put before the name of each of its tools. */
    public static Builder builder(String name) {
        return new Builder(name);
    }

    /** The tools that passed the filters, ordered by the server's names for them. */
    public List<Tool> tools() {
        return tools;
    }

    /** Ends the session, or the process and its descendants, and waits until they have ended. */
    @Override
    public void close() {
        connection.close();
    }

    /** Takes either a {@link #command} or a {@link #url}. Lists of tools use the server's own names. */
    public static final class Builder {

        private static final int MAX_LATE_REPLIES = 1000;

        private final String name;
        private final Map<String, String> env = new LinkedHashMap<>();
        private final Map<String, String> headers = new LinkedHashMap<>();
        private List<String> command = List.of();
        private @Nullable URI url;
        private List<String> included = List.of("*");
        private List<String> excluded = List.of();
        private List<String> needApproval = List.of();
        private List<String> idempotent = List.of();
        private @Nullable Duration timeout;
        private int maxConcurrency = Integer.MAX_VALUE;
        private Duration startupTimeout = Duration.ofSeconds(60);

        private Builder(String name) {
            Assert.hasText(name, "name must not be empty");
            this.name = name;
        }

        /** The program to run, without a shell, and to talk to over stdio. */
        public Builder command(String program, String... args) {
            command = new ArrayList<>(List.of(args));
            command.add(0, program);
            return this;
        }

        /** A variable for the process, which otherwise gets only a few harmless ones, such as {@code PATH}. */
        public Builder env(String variable, String value) {
            Assert.isTrue(
                    variable.matches("[^=\0]+") && value.indexOf(0) < 0,
                    () -> "env." + variable + " cannot be a variable of a process");
            env.put(variable, value);
            return this;
        }

        /** The endpoint for streamable HTTP, such as {@code https://example.com/mcp}. */
        public Builder url(String endpoint) {
            String rule = "url must be an http or https URL with a host and no user name; put credentials in headers";
            try {
                url = new URI(endpoint);
            } catch (URISyntaxException e) {
                throw new IllegalArgumentException(rule);
            }
            // URI and Java's TLS reject a host name with an underscore, such as Docker Compose makes.
            boolean hasHost = url.getHost() != null || endpoint.matches("http://[\\w.-]+(:\\d{1,5})?([/?].*)?");
            Assert.isTrue(endpoint.matches("https?://.+") && hasHost && url.getUserInfo() == null, rule);
            return this;
        }

        /** A header for every HTTP request. */
        public Builder header(String header, String value) {
            headers.put(header, Secrets.headerValue("headers." + header, value));
            return this;
        }

        /** The only tools to offer. The default is {@code "*"}, which is all. */
        public Builder tools(List<String> names) {
            included = List.copyOf(names);
            return this;
        }

        /** Tools to leave out. */
        public Builder excludeTools(List<String> names) {
            excluded = List.copyOf(names);
            return this;
        }

        /** Tools that pause the run for a person's decision; {@code "*"} is all. */
        public Builder requiresApproval(List<String> names) {
            needApproval = List.copyOf(names);
            return this;
        }

        /**
         * Tools whose calls may be sent again after a timeout, beside those that the server marks as read-only or
         * idempotent; {@code "*"} is all.
         */
        public Builder idempotent(List<String> names) {
            idempotent = List.copyOf(names);
            return this;
        }

        /** The timeout of each call, in place of the agent's tool timeout. */
        public Builder timeout(Duration limit) {
            timeout = positive("timeout", limit);
            return this;
        }

        /** The most calls in flight at once, over all of the server's tools. By default there is no limit. */
        public Builder maxConcurrency(int limit) {
            Assert.isTrue(limit >= 1, "max-concurrency must be at least 1");
            maxConcurrency = limit;
            return this;
        }

        /**
         * The limit on connecting and listing the tools, on a ping, on a reconnection, and on the wait for a stopped
         * call's late reply. The default is 60 seconds.
         */
        public Builder startupTimeout(Duration limit) {
            startupTimeout = positive("startup-timeout", limit);
            return this;
        }

        /**
         * Connects and lists the tools, blocking until both are done.
         *
         * @throws IllegalArgumentException if settings conflict, or a list names a tool that the server does not have
         * @throws IllegalStateException if the server cannot be reached, or does not list its tools in time
         */
        public McpServer connect() {
            Assert.isTrue(command.isEmpty() != (url == null), "command or url must be set, but not both");
            Assert.isTrue(url == null || env.isEmpty(), "env goes with command, not with url");
            Assert.isTrue(url != null || headers.isEmpty(), "headers go with url, not with command");
            SecretRedactor redactor = redactor();
            Connection connection = connection(redactor);
            var concurrency = new ConcurrencyLimit(maxConcurrency);
            Semaphore latePermits = new Semaphore(MAX_LATE_REPLIES);
            var server = new ServerContext(name, connection, concurrency, redactor, startupTimeout, latePermits);
            try {
                return new McpServer(connection, select(server));
            } catch (RuntimeException e) {
                connection.close();
                throw e;
            }
        }

        private Connection connection(SecretRedactor redactor) {
            URI endpoint = url;
            List<String> program = command;
            Map<String, String> values = Map.copyOf(endpoint == null ? env : headers);
            if (endpoint == null) {
                return new Connection(
                        () -> new StdioChannel(name, program, values, redactor), () -> {}, startupTimeout);
            }
            // An application can block Reactor Netty's global loops. This loop outlives a session, as calls may.
            LoopResources loop = LoopResources.create("chai-mcp-" + name, 1, true);
            return new Connection(
                    () -> new HttpChannel(endpoint, values, loop), () -> HttpChannel.stop(loop), startupTimeout);
        }

        private SecretRedactor redactor() {
            SecretRedactor redactor = new SecretRedactor();
            env.forEach(redactor::addSetting);
            headers.forEach(redactor::addSetting);
            redactor.addArguments(command);
            if (url != null) {
                redactor.addEmbedded(url.toString());
                String query = Objects.requireNonNullElse(url.getQuery(), "");
                for (String parameter : query.split("&", -1)) {
                    redactor.addSetting(parameter.split("=", 2)[0], parameter.substring(parameter.indexOf('=') + 1));
                }
            }
            return redactor;
        }

        private List<Tool> select(ServerContext server) {
            Map<String, McpSchema.Tool> listed = list(server);
            requireListed("tools", included, listed.keySet());
            requireListed("exclude-tools", excluded, listed.keySet());
            requireListed("requires-approval", needApproval, listed.keySet());
            requireListed("idempotent", idempotent, listed.keySet());
            return listed.values().stream()
                    .filter(tool -> has(included, tool) && !has(excluded, tool))
                    .<Tool>map(tool -> new McpTool(server, tool, policy(tool)))
                    .toList();
        }

        /** Sets no concurrency, since the executor would count a stopped call that only listens for its reply. */
        private ToolPolicy policy(McpSchema.Tool tool) {
            McpSchema.ToolAnnotations hints = tool.annotations();
            boolean marked = hints != null
                    && (Boolean.TRUE.equals(hints.readOnlyHint()) || Boolean.TRUE.equals(hints.idempotentHint()));
            return new ToolPolicy(timeout, marked || has(idempotent, tool), has(needApproval, tool), null);
        }

        private Map<String, McpSchema.Tool> list(ServerContext server) {
            Mono<Map<String, McpSchema.Tool>> listing =
                    server.connection().client().flatMap(ToolListing::of);
            return Objects.requireNonNull(server.connection()
                    .withTimeout(RequestTracker.untilDone(listing))
                    .onErrorMap(error -> new IllegalStateException(
                            "The MCP server \"" + name + "\" did not list its tools: " + server.explain(error)))
                    .block());
        }

        private static void requireListed(String setting, List<String> names, Set<String> listed) {
            for (String tool : names) {
                Assert.isTrue(
                        tool.equals("*") || listed.contains(tool),
                        () -> setting + " names \"" + tool + "\", but the server's tools are " + listed);
            }
        }

        private static boolean has(List<String> names, McpSchema.Tool tool) {
            return names.contains("*") || names.contains(tool.name());
        }

        private static Duration positive(String setting, Duration value) {
            Assert.isTrue(!value.isZero() && !value.isNegative(), () -> setting + " must be more than zero");
            return value;
        }
    }
}
