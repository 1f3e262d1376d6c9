package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.chai.agent.Agent;
import dev.chai.autoconfigure.actuate.ChaiHealthAutoConfiguration;
import dev.chai.autoconfigure.store.ChaiStoreAutoConfiguration;
import dev.chai.conversation.ConversationStore;
import dev.chai.model.MemoryLimit;
import java.util.Map;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.boot.health.contributor.Status;
import org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.jdbc.core.JdbcTemplate;

class ChaiHealthTest extends ContextTest {

    @Test
    void showsAStoreThatFailsAndWithNoFurtherRunThatItHasRecovered() {
        withHealth("chai: {agent.model: 'fake:m', store.type: jdbc}").run(context -> {
            HealthIndicator health = context.getBean(HealthIndicator.class);
            JdbcTemplate jdbc = new JdbcTemplate(context.getBean(DataSource.class));
            assertThat(health.health().getDetails().get("store"))
                    .isEqualTo(Map.of("answering", true, "queued", 0, "refused", 0L));

            jdbc.execute("alter table chai_decision rename to away");
            assertThatThrownBy(() -> context.getBean(ConversationStore.class)
                            .decisions("agent", "run")
                            .block())
                    .hasMessageContaining("The store failed");

            assertThat(health.health().getStatus()).isEqualTo(Status.UP);
            assertThat(health.health().getDetails().get("degraded")).asString().contains("The store failed");
            jdbc.execute("alter table away rename to chai_decision");
            await().untilAsserted(() -> assertThat(health.health().getDetails().get("degraded"))
                    .asString()
                    .isEqualTo("[]"));
        });
    }

    @Test
    void maxMemoryBoundsRunsAndShowsWhatItRefused() {
        withHealth("chai: {agent.model: 'fake:m', max-memory: 2MB}").run(context -> {
            Agent agent = context.getBean(Agent.class);

            assertThatThrownBy(() -> agent.generate("x".repeat(1_000_000)))
                    .hasMessageContaining("2MB", "chai.max-memory");

            ask(agent);
            assertThat(fake.requestCount()).isOne();
            assertThat(context.getBean(HealthIndicator.class)
                            .health()
                            .getDetails()
                            .get("memory"))
                    .isEqualTo(new MemoryLimit.Stats(0, 2 << 20, 1));
        });
    }

    private ApplicationContextRunner withHealth(String yaml) {
        return app(yaml)
                .withConfiguration(AutoConfigurations.of(
                        ChaiHealthAutoConfiguration.class,
                        ChaiStoreAutoConfiguration.class,
                        DataSourceAutoConfiguration.class));
    }
}
