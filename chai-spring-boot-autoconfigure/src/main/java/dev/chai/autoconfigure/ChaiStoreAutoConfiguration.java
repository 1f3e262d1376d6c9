package dev.chai.autoconfigure;

import dev.chai.conversation.ConversationStore;
import dev.chai.trace.JdbcTraceRepository;
import dev.chai.trace.TraceRepository;
import java.util.List;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.sql.init.dependency.DependsOnDatabaseInitialization;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.Lazy;
import org.springframework.util.ClassUtils;

/**
 * Makes the store that {@code chai.store.type} names. The {@code DataSource} is a parameter, not a look-up, so that
 * Spring closes it after the store.
 */
@AutoConfiguration(before = ChaiAutoConfiguration.class)
@EnableConfigurationProperties(ChaiProperties.class)
@Lazy(false)
public final class ChaiStoreAutoConfiguration {

    @Bean
    @ConditionalOnMissingBean
    @Conditional(OnStore.Memory.class)
    ConversationStore chaiMemoryStore(ChaiProperties properties) {
        StoreProperties store = properties.store();
        ConversationStore.Settings settings = store.settings();
        return Settings.under(
                "chai.store", () -> ConversationStore.inMemory(store.maxSize().toBytes(), settings));
    }

    @Bean
    @ConditionalOnMissingBean
    @Conditional(OnStore.Jdbc.class)
    @DependsOnDatabaseInitialization
    ConversationStore chaiJdbcStore(
            ChaiProperties properties, @Nullable DataSource dataSource, ApplicationContext context) {
        ConversationStore.Settings settings = properties.store().settings();
        DataSource database = required(dataSource, context);
        StoreSchema.prepare(
                database,
                properties.store().initializeSchema(),
                List.of("chai_conversation", "chai_message", "chai_paused_run", "chai_decision"));
        return ConversationStore.jdbc(database, settings);
    }

    @Bean
    @ConditionalOnMissingBean(TraceRepository.class)
    @Conditional(OnStore.Traces.class)
    @DependsOnDatabaseInitialization
    JdbcTraceRepository chaiJdbcTraceRepository(
            ChaiProperties properties, @Nullable DataSource dataSource, ApplicationContext context) {
        StoreProperties store = properties.store();
        ConversationStore.Settings settings = store.settings();
        TraceRepository local = properties.traces().inMemory();
        DataSource database = required(dataSource, context);
        StoreSchema.prepare(database, store.initializeSchema(), List.of("chai_trace", "chai_late_entry"));
        return Settings.under(
                "chai.store", () -> new JdbcTraceRepository(database, settings, store.traceRetention(), local));
    }

    private static DataSource required(@Nullable DataSource dataSource, ApplicationContext context) {
        if (!ClassUtils.isPresent("org.springframework.jdbc.core.simple.JdbcClient", context.getClassLoader())) {
            throw new ChaiConfigurationException(
                    "chai.store.type is jdbc, but spring-jdbc is not on the class path.",
                    "Add spring-boot-starter-jdbc and a driver for PostgreSQL or H2, or set chai.store.type to memory.");
        }
        if (dataSource == null) {
            throw new ChaiConfigurationException(
                    "chai.store.type is jdbc, but there is no DataSource bean.",
                    "Add spring-boot-starter-jdbc and set spring.datasource.url, or set chai.store.type to memory.");
        }
        return dataSource;
    }
}
