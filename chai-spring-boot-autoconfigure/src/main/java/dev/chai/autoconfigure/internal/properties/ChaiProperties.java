package dev.chai.autoconfigure.internal.properties;

import dev.chai.trace.InMemoryTraceRepository;
import dev.chai.trace.TraceRepository;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.NestedConfigurationProperty;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.util.unit.DataSize;

/**
 * The properties under {@code chai}.
 *
 * @param agent The one agent or, beside chai.agents, the defaults of each.
 * @param agents Agents by bean name. Each has only the tools that it lists.
 * @param providers Model providers by name. openai, anthropic and google are built in.
 * @param models Additions to the model catalogue, by model or provider:model. Put a name with a dot in brackets.
 * @param store Where conversations and paused runs are kept.
 * @param mcp Servers of the Model Context Protocol.
 * @param tools The threads on which tools run.
 * @param traces The traces of recent runs.
 * @param maxMemory Most heap that runs in progress may hold. Unset, it is half of the heap.
 */
@ConfigurationProperties("chai")
public record ChaiProperties(
        @DefaultValue @NestedConfigurationProperty AgentProperties agent,
        @DefaultValue Map<String, AgentProperties> agents,
        @DefaultValue Map<String, ProviderProperties> providers,
        @DefaultValue Map<String, ModelProperties> models,
        @DefaultValue @NestedConfigurationProperty StoreProperties store,
        @DefaultValue Mcp mcp,
        @DefaultValue Tools tools,
        @DefaultValue Traces traces,
        @Nullable DataSize maxMemory) {

    public ChaiProperties {
        agents = distinct(agents);
        providers = distinct(providers);
    }

    /**
     * The MCP servers whose tools agents can use.
     *
     * @param servers MCP servers by name.
     */
    public record Mcp(@DefaultValue Map<String, McpServerProperties> servers) {
        public Mcp {
            servers = distinct(servers);
        }
    }

    /**
     * The tool executor, which all agents share.
     *
     * @param maxThreads Most tool calls that hold a thread at once.
     * @param queueCapacity Most tool calls that wait for a thread. Further calls fail as tool errors.
     */
    public record Tools(
            @DefaultValue("200") int maxThreads,
            @DefaultValue("10000") int queueCapacity) {}

    /**
     * The traces in memory.
     *
     * @param capacity Most finished runs to keep.
     * @param maxSize Most heap that finished runs may take.
     * @param includeContent Whether to record prompts, answers, arguments, results and error messages.
     */
    public record Traces(
            @DefaultValue("1000") int capacity,
            @DefaultValue("32MB") DataSize maxSize,
            @DefaultValue("false") boolean includeContent) {

        public TraceRepository inMemory() {
            return PropertyValues.under("chai.traces", () -> new InMemoryTraceRepository(capacity, maxSize.toBytes()));
        }
    }

    /** Drops the extra entry that Boot makes when CHAI_AGENTS_ORDERSUPPORT_MODEL overrides order-support. */
    private static <T> Map<String, T> distinct(Map<String, T> entries) {
        Map<String, T> distinct = new LinkedHashMap<>(entries);
        for (String name : entries.keySet()) {
            String uniform = name.toLowerCase(Locale.ROOT).replaceAll("[-_]", "");
            if (!uniform.equals(name)) {
                distinct.remove(uniform);
            }
        }
        return Collections.unmodifiableMap(distinct);
    }
}
