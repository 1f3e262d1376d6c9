package dev.chai.stress;

import static org.assertj.core.api.Assertions.assertThat;

import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import dev.chai.agent.Agent;
import dev.chai.model.Message;
import dev.chai.model.ModelEvent;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.slf4j.LoggerFactory;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import reactor.core.publisher.Flux;

/** The warning comes once in a JVM's life, so this test needs a JVM of its own. */
@Tag("stress")
class TransactionWarningTest {

    @Test
    void aRunInsideATransactionIsWarnedOfOnce() {
        ListAppender<ILoggingEvent> log = new ListAppender<>();
        log.start();
        ((Logger) LoggerFactory.getLogger(Agent.class)).addAppender(log);
        Agent agent = Agent.builder()
                .model(request -> Flux.just(new ModelEvent.Completed(Message.assistant("Hi"))))
                .build();
        agent.generate("Outside");
        assertThat(log.list).isEmpty();

        TransactionSynchronizationManager.setActualTransactionActive(true);
        agent.generate("Inside");
        agent.generate("Inside again");

        assertThat(log.list).singleElement().asString().contains("inside a transaction");
    }
}
