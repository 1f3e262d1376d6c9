package dev.chai.autoconfigure;

import dev.chai.agent.Agent;

/** A bean that changes the agents made from properties. Customizers run in order, after the properties are applied. */
@FunctionalInterface
public interface AgentCustomizer {

    /** Changes the builder of the agent with this name. */
    void customize(String name, Agent.Builder builder);
}
