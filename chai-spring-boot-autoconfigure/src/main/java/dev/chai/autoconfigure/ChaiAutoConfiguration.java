package dev.chai.autoconfigure;

import dev.chai.agent.ActiveRuns;
import dev.chai.agent.Agent;
import dev.chai.model.MemoryLimit;
import dev.chai.tool.ToolExecutor;
import dev.chai.tool.ToolTransactions;
import dev.chai.trace.TraceRecorder;
import dev.chai.trace.TraceRepository;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.context.LifecycleProperties;
import org.springframework.boot.context.properties.ConfigurationPropertiesBindHandlerAdvisor;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.thread.Threading;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.Role;
import org.springframework.context.annotation.Scope;
import org.springframework.core.env.Environment;
import org.springframework.util.unit.DataSize;

/** Makes agents and providers from {@link ChaiProperties}, and the beans that they share. */
@AutoConfiguration
@EnableConfigurationProperties({ChaiProperties.class, LifecycleProperties.class})
@Import(BeanRegistration.class)
public final class ChaiAutoConfiguration {

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static ConfigurationPropertiesBindHandlerAdvisor chaiStrictBinding() {
        return StrictBinding::new;
    }

    @Bean
    @ConditionalOnMissingBean
    ToolExecutor chaiToolExecutor(ChaiProperties properties, Environment environment) {
        ChaiProperties.Tools tools = properties.tools();
        return Settings.under(
                "chai.tools",
                () -> new ToolExecutor(
                        tools.maxThreads(), tools.queueCapacity(), Threading.VIRTUAL.isActive(environment)));
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static ToolTransactions chaiToolTransactions() {
        return new ToolTransactions();
    }

    @Bean
    @ConditionalOnMissingBean
    MemoryLimit chaiMemoryLimit(ChaiProperties properties) {
        DataSize size = properties.maxMemory();
        return size == null ? MemoryLimit.shared() : Settings.under("chai", () -> new MemoryLimit(size.toBytes()));
    }

    @Bean
    @ConditionalOnMissingBean
    TraceRepository chaiTraceRepository(ChaiProperties properties) {
        return properties.traces().inMemory();
    }

    @Bean
    @ConditionalOnMissingBean
    TraceRecorder chaiTraceRecorder(TraceRepository repository, ChaiProperties properties) {
        return new TraceRecorder(repository, properties.traces().includeContent());
    }

    @Bean
    @ConditionalOnMissingBean
    ActiveRuns chaiActiveRuns() {
        return new ActiveRuns();
    }

    @Bean
    GracefulRuns chaiGracefulRuns(ActiveRuns runs, LifecycleProperties lifecycle) {
        return new GracefulRuns(runs, lifecycle.getTimeoutPerShutdownPhase());
    }

    /** For agents made in code: it has the settings of {@code chai.agent} and the shared beans, but no tools. */
    @Bean
    @Scope(BeanDefinition.SCOPE_PROTOTYPE)
    @ConditionalOnMissingBean
    Agent.Builder chaiAgentBuilder(AgentFactory agents, ChaiProperties properties) {
        return agents.builder(AgentDefinition.defaults(properties)).asDefaults();
    }

    @Bean
    ToolDiscovery chaiToolDiscovery(ConfigurableListableBeanFactory beans, Environment environment) {
        return new ToolDiscovery(
                beans, environment.getProperty("spring.main.lazy-initialization", Boolean.class, false));
    }

    @Bean
    ProviderFactory chaiProviderFactory(ChaiProperties properties, ApplicationContext context) {
        return new ProviderFactory(properties, context);
    }

    @Bean
    AgentFactory chaiAgentFactory(ChaiProperties properties, ToolDiscovery tools, ApplicationContext context) {
        return new AgentFactory(properties, tools, context);
    }
}
