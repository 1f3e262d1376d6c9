package dev.chai.autoconfigure.internal.agent;

import static dev.chai.autoconfigure.internal.properties.PropertyValues.ifSet;

import dev.chai.autoconfigure.internal.properties.AgentProperties;
import dev.chai.autoconfigure.internal.properties.ChaiConfigurationException;
import dev.chai.autoconfigure.internal.properties.ChaiProperties;
import dev.chai.autoconfigure.internal.properties.PropertyValues.Setting;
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

    record Level(String prefix, AgentProperties properties) {}

    /** The agents to make: none if no model is set anywhere. */
    static List<AgentDefinition> all(ChaiProperties properties) {
        AgentDefinition defaults = defaults(properties);
        List<AgentDefinition> all = new ArrayList<>(properties.agents().isEmpty() ? List.of(defaults) : List.of());
        properties.agents().forEach((name, own) -> all.add(defaults.entry(name, own)));
        if (all.stream().allMatch(agent -> agent.model() == null)) {
            return List.of();
        }
        AgentProperties shared = properties.agent();
        if (!properties.agents().isEmpty() && (shared.tools() != null || shared.subAgents() != null)) {
            String key = shared.tools() != null ? "tools" : "sub-agents";
            throw new ChaiConfigurationException(
                    "chai.agent." + key + " is set beside chai.agents, whose entries do not inherit " + key + ".",
                    "List each agent's " + key + " in chai.agents.<name>." + key + ".");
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
        return new AgentDefinition("agent", List.of(new Level("chai.agent", properties.agent())));
    }

    private AgentDefinition entry(String name, AgentProperties properties) {
        return new AgentDefinition(name, List.of(own(), new Level("chai.agents." + name, properties)));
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
        ifSet(model(), models::add);
        Setting<List<String>> fallbacks = find("fallback-models", AgentProperties::fallbackModels);
        if (fallbacks != null && !models.isEmpty()) {
            fallbacks.value().forEach(model -> models.add(new Setting<>(fallbacks.property(), model.strip())));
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
                    subAgents().property() + " is part of a cycle: " + String.join(" -> ", path) + " -> " + name + ".",
                    "Take one of them out of the sub-agents of the one before it.");
        }
        path.add(name);
        for (AgentDefinition other : all) {
            if (!acyclic.contains(other.name) && subAgents().value().contains(other.name)) {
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
