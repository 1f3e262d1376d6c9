package dev.chai.autoconfigure;

import dev.chai.agent.Agent;
import dev.chai.conversation.ConversationStore;
import dev.chai.model.MemoryLimit;
import dev.chai.provider.HttpProvider;
import dev.chai.tool.ToolExecutor;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.health.autoconfigure.contributor.ConditionalOnEnabledHealthIndicator;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.context.annotation.Bean;

/**
 * Reports breakers, saturation and the store. The status is always up: restarting an application, or taking it out of service,
 * does not mend its provider or its database.
 */
@AutoConfiguration(after = ChaiAutoConfiguration.class)
@ConditionalOnClass(HealthIndicator.class)
@ConditionalOnEnabledHealthIndicator("chai")
@ConditionalOnBean(ToolExecutor.class)
public final class ChaiHealthAutoConfiguration {

    @Bean
    @ConditionalOnMissingBean(name = "chaiHealthIndicator")
    HealthIndicator chaiHealthIndicator(ConfigurableListableBeanFactory beans) {
        return () -> health(new Load(beans));
    }

    private static Health health(Load load) {
        List<String> degraded = new ArrayList<>();
        Map<String, Object> breakers = new LinkedHashMap<>();
        for (Agent agent : load.agents()) {
            Map<String, String> states = agent.breakerStates();
            breakers.put(agent.name(), states);
            states.forEach((model, state) -> {
                if (!state.equals("closed")) {
                    degraded.add("The breaker of " + model + " in agent " + agent.name() + " is " + state);
                }
            });
        }
        Map<String, Object> pools = new LinkedHashMap<>();
        for (HttpProvider provider : load.providers()) {
            HttpProvider.PoolStats pool = provider.poolStats();
            pools.put(provider.name(), pool);
            if (pool.inFlight() >= pool.maxConnections()) {
                degraded.add("All connections to " + provider.name() + " are in use");
            }
        }
        ToolExecutor.Stats tools = load.tools().stats();
        if (tools.busyThreads() == tools.maxThreads() || tools.queued() > 0) {
            degraded.add("Tool calls wait for a thread");
        }
        MemoryLimit.Stats memory = load.memory();
        if (memory.nearlyFull()) {
            degraded.add("Runs hold nearly all of chai.max-memory");
        }
        Health.Builder health = Health.up();
        ConversationStore store = load.store();
        if (store != null) {
            ConversationStore.Status status = store.status();
            health.withDetail(
                    "store",
                    Map.of(
                            "answering",
                            status.problem() == null,
                            "queued",
                            status.queued(),
                            "refused",
                            status.refused()));
            Settings.ifSet(status.problem(), degraded::add);
        }
        return health.withDetail("degraded", degraded)
                .withDetail("memory", memory)
                .withDetail("breakers", breakers)
                .withDetail("providers", pools)
                .withDetail("toolExecutor", tools)
                .build();
    }
}
