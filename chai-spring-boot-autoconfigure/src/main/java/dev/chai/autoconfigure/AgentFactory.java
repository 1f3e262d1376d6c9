package dev.chai.autoconfigure;

import static dev.chai.autoconfigure.Settings.ifSet;
import static java.util.Objects.requireNonNullElse;

import dev.chai.agent.ActiveRuns;
import dev.chai.agent.Agent;
import dev.chai.agent.Guardrail;
import dev.chai.agent.RunListener;
import dev.chai.agent.RunObserver;
import dev.chai.autoconfigure.AgentDefinition.Level;
import dev.chai.autoconfigure.AgentDefinition.Setting;
import dev.chai.conversation.ConversationStore;
import dev.chai.model.ChatModel;
import dev.chai.model.MemoryLimit;
import dev.chai.model.ModelOptions;
import dev.chai.resilience.BreakerSettings;
import dev.chai.resilience.RetrySettings;
import dev.chai.tool.Tool;
import dev.chai.tool.ToolExecutor;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.io.ApplicationResourceLoader;
import org.springframework.context.ApplicationContext;
import org.springframework.util.Assert;

/** Builds agents from properties and from the application's beans. */
final class AgentFactory {

    private final ChaiProperties properties;
    private final ModelLookup lookup;
    private final ResultMapper resultMapper;
    private final ToolDiscovery tools;
    private final ApplicationContext context;

    AgentFactory(ChaiProperties properties, ToolDiscovery tools, ApplicationContext context) {
        this.properties = properties;
        this.lookup = new ModelLookup(properties, context);
        this.resultMapper = new ResultMapper(context);
        this.tools = tools;
        this.context = context;
    }

    /** The factory method of each agent bean. */
    Agent agent(String name) {
        AgentDefinition definition = AgentDefinition.all(properties).stream()
                .filter(agent -> agent.name().equals(name))
                .findFirst()
                .orElseThrow(() -> new ChaiConfigurationException(
                        "Agent \"" + name + "\" was configured when the application was built, but is not now.",
                        "Set its model, or repeat the AOT processing with the present properties."));
        Agent.Builder builder = builder(definition).name(name).tools(tools.select(definition.tools()));
        Setting<List<String>> subAgents = definition.subAgents();
        for (String child : subAgents.value()) {
            builder.tools(asTool(child, subAgents.property()));
        }
        context.getBeanProvider(AgentCustomizer.class)
                .orderedStream()
                .forEach(customizer -> customizer.customize(name, builder));
        try {
            return builder.build();
        } catch (IllegalStateException | IllegalArgumentException e) {
            throw new ChaiConfigurationException(
                    "The agent of " + definition.own().prefix() + " cannot be built.",
                    String.valueOf(e.getMessage()),
                    e);
        }
    }

    /** A builder with all that the definition says, except tools. */
    Agent.Builder builder(AgentDefinition definition) {
        Agent.Builder builder = Agent.builder()
                .beans(context.getAutowireCapableBeanFactory())
                .toolExecutor(context.getBean(ToolExecutor.class))
                .memoryLimit(context.getBean(MemoryLimit.class))
                .activeRuns(context.getBean(ActiveRuns.class));
        RetrySettings retry = RetrySettings.DEFAULT;
        BreakerSettings breaker = BreakerSettings.DEFAULT;
        for (Level level : definition.levels()) {
            AgentProperties own = level.properties();
            retry = retry(level, retry);
            breaker = breaker(level, breaker);
            Settings.under(level.prefix(), () -> limit(own, builder));
            builder.options(Settings.under(level.prefix() + ".options", () -> options(own.options())));
            ifSet(own.parallelTools(), builder::parallelTools);
            ifSet(own.instructions(), builder::instructions);
            ifSet(own.instructionsFile(), file -> builder.instructions(read(level, file)));
        }
        List<ChatModel> models = definition.models().stream().map(lookup::model).toList();
        if (!models.isEmpty()) {
            builder.model(models.get(0))
                    .fallbackModels(models.subList(1, models.size()).toArray(ChatModel[]::new));
        }
        guardrails(definition.guardrails()).forEach(builder::guardrail);
        context.getBeanProvider(ConversationStore.class).ifAvailable(builder::store);
        ifSet(resultMapper.find(), builder::jsonMapper);
        context.getBeanProvider(RunObserver.class).ifAvailable(builder::observer);
        context.getBeanProvider(RunListener.class).orderedStream().forEach(builder::listener);
        return builder.retry(retry).breaker(breaker);
    }

    private Tool asTool(String child, String property) {
        Agent agent = Settings.bean(context, child, Agent.class, property);
        AgentProperties own = properties.agents().get(child);
        String description = own == null ? null : Settings.text(own.description());
        try {
            return agent.asTool(child, requireNonNullElse(description, "Hands a task to the " + child + " agent."));
        } catch (IllegalStateException | IllegalArgumentException e) {
            throw new ChaiConfigurationException(
                    property + " names \"" + child + "\", which cannot be a tool.", String.valueOf(e.getMessage()), e);
        }
    }

    /** All of them unless some are named, so that no agent goes unguarded by omission. */
    private List<Guardrail> guardrails(@Nullable Setting<List<String>> named) {
        if (named != null) {
            return named.value().stream()
                    .filter(name -> !name.strip().equals("none"))
                    .map(name -> Settings.bean(context, name.strip(), Guardrail.class, named.property()))
                    .toList();
        }
        return context.getBeanProvider(Guardrail.class).orderedStream().toList();
    }

    private static Agent.Builder limit(AgentProperties own, Agent.Builder builder) {
        ifSet(own.modelTimeout(), builder::modelTimeout);
        ifSet(own.toolTimeout(), builder::toolTimeout);
        ifSet(own.runTimeout(), builder::runTimeout);
        ifSet(own.firstTokenTimeout(), builder::firstTokenTimeout);
        ifSet(own.idleTimeout(), builder::idleTimeout);
        ifSet(own.guardrailTimeout(), builder::guardrailTimeout);
        ifSet(own.approvalTimeout(), builder::approvalTimeout);
        ifSet(own.conversationWindow(), builder::conversationWindow);
        ifSet(own.maxSteps(), builder::maxSteps);
        ifSet(own.maxToolCalls(), builder::maxToolCalls);
        ifSet(own.maxTotalTokens(), builder::maxTotalTokens);
        ifSet(own.maxOutputAttempts(), builder::maxOutputAttempts);
        ifSet(own.maxToolResultBytes(), size -> {
            Assert.isTrue(size.toBytes() == (int) size.toBytes(), "max-tool-result-bytes must be under 2GB");
            builder.maxToolResultBytes((int) size.toBytes());
        });
        return builder;
    }

    private static ModelOptions options(AgentProperties.Options own) {
        String extraBody = Settings.text(own.extraBody());
        ifSet(extraBody, body -> Settings.resolved("extra-body", body));
        return new ModelOptions(
                own.temperature(),
                own.maxOutputTokens(),
                own.reasoning(),
                own.topP(),
                own.stop(),
                own.seed(),
                extraBody);
    }

    private static RetrySettings retry(Level level, RetrySettings inherited) {
        AgentProperties.Retry own = level.properties().retry();
        return Settings.under(
                level.prefix(),
                () -> new RetrySettings(
                        requireNonNullElse(own.maxAttempts(), inherited.maxAttempts()),
                        requireNonNullElse(own.initialBackoff(), inherited.initialBackoff()),
                        requireNonNullElse(own.maxBackoff(), inherited.maxBackoff())));
    }

    private static BreakerSettings breaker(Level level, BreakerSettings inherited) {
        AgentProperties.Breaker own = level.properties().breaker();
        return Settings.under(
                level.prefix(),
                () -> new BreakerSettings(
                        own.enabled() != null ? own.enabled() : inherited.enabled(),
                        requireNonNullElse(own.failures(), inherited.failures()),
                        requireNonNullElse(own.openDuration(), inherited.openDuration())));
    }

    private String read(Level level, String file) {
        if (level.properties().instructions() != null) {
            throw new ChaiConfigurationException(
                    level.prefix() + ".instructions and " + level.prefix() + ".instructions-file are both set.",
                    "Remove one.");
        }
        try {
            // Boot's loader takes a bare path for a file in every type of application.
            String instructions = ApplicationResourceLoader.get(context, true)
                    .getResource(file)
                    .getContentAsString(StandardCharsets.UTF_8)
                    .replaceFirst("^\uFEFF", ""); // Some editors begin even an empty file with a byte order mark.

            if (instructions.isBlank()) {
                throw new ChaiConfigurationException(
                        level.prefix() + ".instructions-file names " + file + ", which is empty.",
                        "Write the instructions in it, or remove the property.");
            }
            return instructions;
        } catch (IOException e) {
            throw new ChaiConfigurationException(
                    level.prefix() + ".instructions-file cannot be read: " + e.getMessage() + ".",
                    "Name a resource that exists, such as classpath:support.md or file:prompts/support.md.");
        }
    }
}
