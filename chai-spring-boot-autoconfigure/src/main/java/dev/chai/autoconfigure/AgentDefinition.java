package dev.chai.autoconfigure;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ObjectUtils;

/**
 * What the properties say about one agent.
 *
 * @param levels {@code chai.agent}, then the agent's own entry if it has one
 */
record AgentDefinition(String name, List<Level> levels) {

    static final String DEFAULT_NAME = "agent";

    record Level(String prefix, AgentProperties properties) {}

    /** A value with the property that set it. */
    record Setting<T>(String property, T value) {}

    /** The agents to make: none if no model is set anywhere. */
    static List<AgentDefinition> all(ChaiProperties properties) {
        List<AgentDefinition> all = properties.agents().isEmpty()
                ? List.of(defaults(properties))
                : properties.agents().keySet().stream()
                        .map(name -> named(name, properties))
                        .toList();
        if (all.stream().allMatch(agent -> agent.model() == null)) {
            return List.of();
        }
        if (!properties.agents().isEmpty() && properties.agent().tools() != null) {
            throw new ChaiConfigurationException(
                    "chai.agent.tools is set beside chai.agents, whose entries do not inherit tools.",
                    "List each agent's tools in chai.agents.<name>.tools.");
        }
        if (!properties.agents().isEmpty() && properties.agent().subAgents() != null) {
            throw new ChaiConfigurationException(
                    "chai.agent.sub-agents is set beside chai.agents, whose entries do not inherit sub-agents.",
                    "List each agent's in chai.agents.<name>.sub-agents.");
        }
        Set<String> acyclic = new HashSet<>();
        for (AgentDefinition agent : all) {
            agent.refuseCycle(all, new ArrayList<>(), acyclic);
            if (agent.model() == null) {
                throw new ChaiConfigurationException(
                        "Agent \"" + agent.name + "\" has no model.",
                        "Set " + agent.own().prefix + ".model, or chai.agent.model for all agents.");
            }
        }
        return all;
    }

    static AgentDefinition defaults(ChaiProperties properties) {
        return new AgentDefinition(DEFAULT_NAME, List.of(new Level("chai.agent", properties.agent())));
    }

    private static AgentDefinition named(String name, ChaiProperties properties) {
        AgentProperties own = Objects.requireNonNull(properties.agents().get(name));
        return new AgentDefinition(name, List.of(defaults(properties).own(), new Level("chai.agents." + name, own)));
    }

    boolean named() {
        return levels.size() > 1;
    }

    Level own() {
        return levels.get(levels.size() - 1);
    }

    @Nullable
    Setting<String> model() {
        return find("model", AgentProperties::model);
    }

    /** The model, then its fallbacks; empty if there is no model. */
    List<Setting<String>> models() {
        List<Setting<String>> models = new ArrayList<>();
        Settings.ifSet(model(), models::add);
        Setting<List<String>> fallbacks = find("fallback-models", AgentProperties::fallbackModels);
        if (fallbacks != null && !models.isEmpty()) {
            fallbacks.value.forEach(model -> models.add(new Setting<>(fallbacks.property, model.strip())));
        }
        return models;
    }

    Setting<List<String>> tools() {
        List<String> listed = own().properties.tools();
        return new Setting<>(own().prefix + ".tools", listed != null ? listed : named() ? List.of() : List.of("*"));
    }

    Setting<List<String>> subAgents() {
        List<String> listed = Objects.requireNonNullElse(own().properties.subAgents(), List.of());
        return new Setting<>(
                own().prefix + ".sub-agents", listed.stream().map(String::strip).toList());
    }

    @Nullable
    Setting<List<String>> guardrails() {
        // Boot cannot tell a key that was left blank from an empty list, and a blank must not switch guardrails off.
        return find("guardrails", own -> ObjectUtils.isEmpty(own.guardrails()) ? null : own.guardrails());
    }

    private void refuseCycle(List<AgentDefinition> all, List<String> path, Set<String> acyclic) {
        if (path.contains(name)) {
            throw new ChaiConfigurationException(
                    subAgents().property + " is part of a cycle: " + String.join(" -> ", path) + " -> " + name + ".",
                    "Take one of them out of the sub-agents of the one before it.");
        }
        path.add(name);
        for (AgentDefinition other : all) {
            if (!acyclic.contains(other.name) && subAgents().value.contains(other.name)) {
                other.refuseCycle(all, path, acyclic);
            }
        }
        path.remove(name);
        acyclic.add(name);
    }

    private <T> @Nullable Setting<T> find(String key, Function<AgentProperties, @Nullable T> property) {
        Setting<T> found = null;
        for (Level level : levels) {
            T value = property.apply(level.properties);
            found = value == null ? found : new Setting<>(level.prefix + "." + key, value);
        }
        return found;
    }
}
