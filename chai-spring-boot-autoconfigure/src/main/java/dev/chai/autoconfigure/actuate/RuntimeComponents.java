package dev.chai.autoconfigure.actuate;

import dev.chai.agent.Agent;
import dev.chai.provider.HttpProvider;
import dev.chai.provider.ModelProvider;
import dev.chai.tool.ToolExecutor;
import java.util.ArrayList;
import java.util.List;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;

/** Finds the components that the endpoint, the health indicator and the gauges report on. */
record RuntimeComponents(ConfigurableListableBeanFactory beans) {

    List<Agent> agents() {
        return beans.getBeanProvider(Agent.class).orderedStream().toList();
    }

    /** Only the providers in use, because creating an unused provider could fail for want of a key. */
    List<HttpProvider> providers() {
        List<HttpProvider> providers = new ArrayList<>();
        for (String name : beans.getBeanNamesForType(ModelProvider.class, false, false)) {
            if (beans.containsSingleton(name) && beans.getBean(name) instanceof HttpProvider provider) {
                providers.add(provider);
            }
        }
        return providers;
    }

    ToolExecutor tools() {
        return beans.getBean(ToolExecutor.class);
    }
}
