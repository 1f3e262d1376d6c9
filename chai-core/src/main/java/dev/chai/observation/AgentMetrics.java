package dev.chai.observation;

import dev.chai.agent.ActiveRuns;
import dev.chai.agent.RunEvent;
import dev.chai.agent.RunListener;
import dev.chai.model.Usage;
import dev.chai.tool.ToolExecutor;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter.MeterProvider;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.Timer;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The meters that observations do not give. Its gauges are registered when it is made, and it counts as a listener. */
public final class AgentMetrics implements RunListener {

    private record Source(String agent, String model) {}

    private final MeterRegistry registry;
    private final MeterProvider<Counter> tokens;
    private final MeterProvider<Counter> retries;
    private final MeterProvider<Counter> fallbacks;
    private final MeterProvider<Timer> firstToken;
    // Bounded by the configured agents and models.
    private final Map<Source, ModelMeters> bySource = new ConcurrentHashMap<>();

    public AgentMetrics(MeterRegistry registry, ActiveRuns runs, ToolExecutor tools) {
        this.registry = registry;
        tokens = counter("chai.tokens", "Tokens used; input includes the cache types, and output includes reasoning");
        retries = counter("chai.model.retries", "Attempts that failed and were repeated");
        fallbacks = counter("chai.model.fallbacks", "Calls that this model left to the next");
        firstToken = Timer.builder("chai.model.first.token")
                .description("Time to the first content of a streamed reply")
                .withRegistry(registry);
        gauge("chai.runs.active", "Runs in progress", runs::count);
        gauge(
                "chai.tools.threads.busy",
                "Tool threads in use",
                () -> tools.stats().busyThreads());
        gauge(
                "chai.tools.threads.max",
                "The most tool threads",
                () -> tools.stats().maxThreads());
        gauge(
                "chai.tools.queued",
                "Tool calls waiting to start",
                () -> tools.stats().queued());
        gauge(
                "chai.tools.abandoned",
                "Tool calls still running after a timeout or cancel",
                () -> tools.stats().abandoned());
        FunctionCounter.builder("chai.tools.rejected", tools, executor ->
                        (double) executor.stats().rejected())
                .description("Tool calls refused because the queue was full")
                .register(registry);
    }

    @Override
    public boolean neverBlocks() {
        return true;
    }

    @Override
    public void onEvent(RunEvent event) {
        if (event instanceof RunEvent.ModelCompleted completed) {
            ModelMeters meters = meters(event, completed.model());
            meters.count(completed.usage());
            if (completed.timeToFirstToken() != null) {
                firstToken.withTags(meters.tags).record(completed.timeToFirstToken());
            }
        } else if (event instanceof RunEvent.ModelRetried retried) {
            ModelMeters meters = meters(event, retried.model());
            meters.count(retried.failure().details().usage());
            String reason = retried.failure().reason().name().toLowerCase(Locale.ROOT);
            retries.withTags(meters.tags.and("reason", reason)).increment();
        } else if (event instanceof RunEvent.ModelFailed failed) {
            meters(event, failed.model()).count(failed.failure().details().usage());
        } else if (event instanceof RunEvent.ModelFallback fallback) {
            fallbacks.withTags(meters(event, fallback.from()).tags).increment();
        }
    }

    private ModelMeters meters(RunEvent event, String model) {
        return bySource.computeIfAbsent(new Source(event.run().agent(), model), ModelMeters::new);
    }

    private MeterProvider<Counter> counter(String name, String description) {
        return Counter.builder(name).description(description).withRegistry(registry);
    }

    private void gauge(String name, String description, Supplier<Number> value) {
        Gauge.builder(name, value).description(description).register(registry);
    }

    private final class ModelMeters {

        final Tags tags;
        private final Map<String, Counter> tokensByType = new ConcurrentHashMap<>();

        ModelMeters(Source source) {
            tags = Tags.of(
                    "gen_ai.agent.name", source.agent,
                    "gen_ai.provider.name", AgentObservationConvention.providerOf(source.model),
                    "gen_ai.request.model", AgentObservationConvention.modelOf(source.model));
        }

        void count(Usage usage) {
            count("input", usage.inputTokens());
            count("output", usage.outputTokens());
            count("cache_read", usage.cacheReadTokens());
            count("cache_write", usage.cacheWriteTokens());
            count("reasoning", usage.reasoningTokens());
        }

        private void count(String type, @Nullable Long amount) {
            if (amount != null) {
                tokensByType
                        .computeIfAbsent(type, key -> tokens.withTags(tags.and("gen_ai.token.type", key)))
                        .increment((double) amount);
            }
        }
    }
}
