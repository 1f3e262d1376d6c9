package dev.chai.autoconfigure.actuate;

import static dev.chai.autoconfigure.internal.properties.PropertyValues.ifSet;

import dev.chai.agent.Agent;
import dev.chai.autoconfigure.ChaiAutoConfiguration;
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
        return () -> health(beans);
    }

    private static Health health(ConfigurableListableBeanFactory beans) {
        RuntimeComponents components = new RuntimeComponents(beans);
        List<String> degraded = new ArrayList<>();
        Map<String, Object> breakers = new LinkedHashMap<>();
        for (Agent agent : components.agents()) {
            Map<String, String> states = agent.breakerStates();
            breakers.put(agent.name(), states);
            states.forEach((model, state) -> {
                if (!state.equals("closed")) {
                    degraded.add("The breaker of " + model + " in agent " + agent.name() + " is " + state);
                }
            });
        }
        Map<String, Object> pools = new LinkedHashMap<>();
        for (HttpProvider provider : components.providers()) {
            HttpProvider.PoolStats pool = provider.poolStats();
            pools.put(provider.name(), pool);
            if (pool.inFlight() >= pool.maxConnections()) {
                degraded.add("All connections to " + provider.name() + " are in use");
            }
        }
        ToolExecutor.Stats tools = components.tools().stats();
        if (tools.busyThreads() == tools.maxThreads() || tools.queued() > 0) {
            degraded.add("Tool calls wait for a thread");
        }
        MemoryLimit.Stats memory = beans.getBean(MemoryLimit.class).stats();
        if (memory.nearlyFull()) {
            degraded.add("Runs hold nearly all of chai.max-memory");
        }
        Health.Builder health = Health.up();
        ConversationStore store = beans.getBeanProvider(ConversationStore.class).getIfUnique();
        if (store != null) {
            ConversationStore.Status status = store.status();
            boolean answering = status.problem() == null;
            health.withDetail(
                    "store", Map.of("answering", answering, "queued", status.queued(), "refused", status.refused()));
            ifSet(status.problem(), degraded::add);
        }
        return health.withDetail("degraded", degraded)
                .withDetail("memory", memory)
                .withDetail("breakers", breakers)
                .withDetail("providers", pools)
                .withDetail("toolExecutor", tools)
                .build();
    }
}
