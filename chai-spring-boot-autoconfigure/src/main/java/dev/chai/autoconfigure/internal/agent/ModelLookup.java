package dev.chai.autoconfigure.internal.agent;

import static dev.chai.autoconfigure.internal.properties.PropertyValues.bean;
import static dev.chai.autoconfigure.internal.properties.PropertyValues.resolved;
import static dev.chai.autoconfigure.internal.properties.PropertyValues.under;

import dev.chai.autoconfigure.internal.properties.ChaiConfigurationException;
import dev.chai.autoconfigure.internal.properties.ChaiProperties;
import dev.chai.autoconfigure.internal.properties.PropertyValues.Setting;
import dev.chai.model.ChatModel;
import dev.chai.provider.ModelProvider;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.springframework.context.ApplicationContext;

/** Finds the model that a name such as {@code openai:gpt-5} stands for. */
record ModelLookup(ChaiProperties properties, ApplicationContext context) {

    /** The built-in providers that an agent's models name. */
    static List<String> builtInsOf(AgentDefinition agent) {
        return agent.models().stream()
                .map(model -> model.value().split(":", 2)[0].strip())
                .filter(ProviderFactory.BUILT_IN::containsKey)
                .toList();
    }

    ChatModel model(Setting<String> model) {
        under(model.property(), () -> resolved("Its value", model.value()));
        String[] parts = model.value().split(":", 2);
        if (parts.length < 2 || parts[1].isBlank()) {
            throw new ChaiConfigurationException(
                    model.property() + " is \"" + model.value() + "\", which does not name a provider and a model.",
                    "Write it as provider:model, such as openai:gpt-5, or as bean:name for a ChatModel bean.");
        }
        String provider = parts[0].strip();
        String name = parts[1].strip();
        return provider.equals("bean")
                ? bean(context, name, ChatModel.class, model.property())
                : find(provider, model.property()).model(name);
    }

    /** The application's own provider of this name, or else the provider made from properties. */
    private ModelProvider find(String name, String property) {
        Set<String> known = new TreeSet<>(ProviderFactory.BUILT_IN.keySet());
        known.addAll(properties.providers().keySet());
        Set<String> configured = known.stream().map(ProviderFactory::beanName).collect(Collectors.toSet());
        for (String bean : context.getBeanNamesForType(ModelProvider.class)) {
            if (!configured.contains(bean)) {
                ModelProvider own = context.getBean(bean, ModelProvider.class);
                if (own.name().equals(name)) {
                    return own;
                }
                known.add(own.name());
            }
        }
        if (context.containsBean(ProviderFactory.beanName(name))) {
            return context.getBean(ProviderFactory.beanName(name), ModelProvider.class);
        }
        throw new ChaiConfigurationException(
                property + " names the provider \"" + name + "\", which is not defined.",
                known.contains(name)
                        ? "Repeat the AOT processing with an entry for it under chai.providers."
                        : "Use one of " + known + ", or set chai.providers." + name + ".base-url.");
    }
}
