package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.agent.Agent;
import dev.chai.agent.RunRequest;
import dev.chai.autoconfigure.store.ChaiStoreAutoConfiguration;
import dev.chai.conversation.ConversationStore;
import dev.chai.model.Message;
import dev.chai.test.Reply;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.LazyInitializationBeanFactoryPostProcessor;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.flyway.autoconfigure.FlywayAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.DataSourceInitializationAutoConfiguration;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.core.io.ClassPathResource;
import org.springframework.jdbc.core.JdbcTemplate;

class StoreConfigurationTest extends ContextTest {

    @ParameterizedTest
    @ValueSource(strings = {"memory", "jdbc", "'Memory '", "\"JDBC\\n\""})
    void givesAgentsAStore(String type) {
        withDatabase("type: " + type).run(context -> {
            fake.script(Reply.text("Hello"));
            context.getBean(Agent.class).generate(RunRequest.of("Hi").conversation("c"));

            List<Message> stored = context.getBean(ConversationStore.class)
                    .messages("agent", "c", 1)
                    .block();
            assertThat(stored).extracting(Message::text).containsExactly("Hi", "Hello");
        });
    }

    @ParameterizedTest
    @ValueSource(strings = {"'true '", "'yes'", "'1'"})
    void storesTracesForAnySpellingOfTrue(String value) {
        withDatabase("type: jdbc, traces: " + value)
                .run(context -> assertThat(context).hasBean("chaiJdbcTraceRepository"));
    }

    @Test
    void makesNoStoreUnlessAsked() {
        withDatabase("threads: 1").run(context -> assertThat(context).doesNotHaveBean(ConversationStore.class));
    }

    @Test
    void yieldsToTheApplicationsStore() {
        ConversationStore own = ConversationStore.inMemory(1000, ConversationStore.Settings.DEFAULT);
        store("type: jdbc")
                .withBean(ConversationStore.class, () -> own)
                .run(context ->
                        assertThat(context).getBean(ConversationStore.class).isSameAs(own));
    }

    @Test
    void comesAfterTheApplicationsScriptsAndClosesBeforeTheDatabase() {
        withDatabase("type: jdbc, traces: true, initialize-schema: never")
                .withPropertyValues("spring.sql.init.schema-locations=classpath:" + ConversationStore.SCHEMA)
                .run(context -> assertThat(context.getBeanFactory().getDependentBeans("dataSource"))
                        .contains("chaiJdbcStore", "chaiJdbcTraceRepository"));
    }

    @Test
    void comesAfterFlywayAndWorksWithTheScriptAsAMigration(@TempDir Path migrations) throws IOException {
        Files.write(
                migrations.resolve("V1__chai.sql"),
                new ClassPathResource(ConversationStore.SCHEMA).getContentAsByteArray());

        withDatabase("type: jdbc, traces: true, initialize-schema: never")
                .withConfiguration(AutoConfigurations.of(FlywayAutoConfiguration.class))
                .withPropertyValues("spring.flyway.locations=filesystem:" + migrations)
                .run(context -> {
                    fake.script(Reply.text("Hello"));
                    context.getBean(Agent.class).generate(RunRequest.of("Hi").conversation("c"));

                    assertThat(context.getBean(ConversationStore.class)
                                    .messages("agent", "c", 1)
                                    .block())
                            .hasSize(2);
                    assertThat(context.getBeanFactory().getDependentBeans("flywayInitializer"))
                            .contains("chaiJdbcStore", "chaiJdbcTraceRepository");
                });
    }

    @Test
    void leavesTheApplicationsOwnScriptOn() {
        withDatabase("type: jdbc")
                .withPropertyValues("spring.sql.init.schema-locations=classpath:orders.sql")
                .run(context -> assertThat(new JdbcTemplate(context.getBean(DataSource.class))
                                .queryForList("select 1 from orders, chai_message"))
                        .isEmpty());
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            type: jdbc, initialize-schema: never | chai_conversation is missing | initialize-schema to always
            type: memory, traces: true           | chai.store.traces            | type to jdbc
            traces: true                         | chai.store.traces            | type to jdbc
            type: jdbc, traces: true, trace-retention: 0 | chai.store           | trace-retention
            type: redis                          | chai.store.type              | memory, jdbc
            type: memory, max-size: 0            | chai.store                   | max-size
            type: jdbc, threads: 0               | chai.store                   | threads
            """)
    void reportsMistakesEvenWhenLazy(String settings, String problem, String fix) {
        withDatabase(settings)
                .withInitializer(context ->
                        context.addBeanFactoryPostProcessor(new LazyInitializationBeanFactoryPostProcessor()))
                .run(context -> assertReport(context).contains(problem, fix));
    }

    @Test
    void reportsWhatJdbcLacks() {
        store("type: jdbc").run(context -> assertReport(context).contains("no DataSource", "spring.datasource.url"));
        store("type: jdbc")
                .withClassLoader(new FilteredClassLoader("org.springframework.jdbc"))
                .run(context -> assertReport(context).contains("spring-jdbc is not", "spring-boot-starter-jdbc"));
    }

    private ApplicationContextRunner store(String settings) {
        return app("chai.agent.model: fake:m\nchai.store: {" + settings + "}")
                .withConfiguration(AutoConfigurations.of(ChaiStoreAutoConfiguration.class));
    }

    private ApplicationContextRunner withDatabase(String settings) {
        return store(settings)
                .withConfiguration(AutoConfigurations.of(
                        DataSourceAutoConfiguration.class, DataSourceInitializationAutoConfiguration.class));
    }
}
