package dev.chai.autoconfigure;

import dev.chai.agent.Agent;
import dev.chai.conversation.ConversationStore;
import dev.chai.model.MemoryLimit;
import dev.chai.provider.HttpProvider;
import dev.chai.provider.ModelProvider;
import dev.chai.tool.ToolExecutor;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;

/** What the endpoint, the health indicator and the gauges read: agents, connection pools and tool threads. */
record Load(ConfigurableListableBeanFactory beans) {

    List<Agent> agents() {
        return beans.getBeanProvider(Agent.class).orderedStream().toList();
    }

    /** Only those in use: making one of the others could fail for want of a key. */
    List<HttpProvider> providers() {
        List<HttpProvider> providers = new ArrayList<>();
        for (String name : beans.getBeanNamesForType(ModelProvider.class, false, false)) {
            if (beans.containsSingleton(name) && beans.getBean(name) instanceof HttpProvider provider) {
                providers.add(provider);
            }
        }
        return providers;
    }

    MemoryLimit.Stats memory() {
        return beans.getBean(MemoryLimit.class).stats();
    }

    @Nullable
    ConversationStore store() {
        return beans.getBeanProvider(ConversationStore.class).getIfUnique();
    }

    ToolExecutor tools() {
        return beans.getBean(ToolExecutor.class);
    }
}
