package dev.chai.agent;

import static dev.chai.Rig.get;
import static org.assertj.core.api.Assertions.assertThat;

import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import dev.chai.Gate;
import dev.chai.Rig;
import dev.chai.View;
import dev.chai.test.Reply;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.slf4j.LoggerFactory;

/** What the model is not told about a tool, operators find in the log under the run's id. */
class ToolLogTest {

    @AutoClose
    final Rig rig = new Rig();

    final Logger logger = (Logger) LoggerFactory.getLogger("dev.chai");
    final ListAppender<ILoggingEvent> log = new ListAppender<>();
    final Gate pay = Gate.stubborn("pay");
    Future<RunResult<String>> run;

    @BeforeEach
    void startARun() {
        log.list = new CopyOnWriteArrayList<>();
        log.start();
        logger.addAppender(log);
        rig.fake.script(Reply.toolCall("pay"), Reply.text("Done."));
        run = View.ASYNC.start(rig.agent().tools(pay).build(), "Pay");
        pay.awaitCall(0);
    }

    @AfterEach
    void detach() {
        logger.detachAppender(log);
    }

    @Test
    void aFailureIsLoggedWithItsCause() throws Exception {
        pay.awaitCall(0).fail(new IllegalStateException("The ledger is locked"));

        ILoggingEvent line = awaitLine(get(run).runId());

        assertThat(line.getFormattedMessage()).contains("pay");
        assertThat(line.getThrowableProxy().getMessage()).isEqualTo("The ledger is locked");
    }

    @Test
    void aLateFinishIsLoggedWithoutItsResult() throws Exception {
        rig.pass(30_000);
        String runId = get(run).runId();

        pay.awaitCall(0).finish("private receipt");

        assertThat(awaitLine("finished late in run " + runId).getFormattedMessage())
                .contains("pay")
                .doesNotContain("private receipt");
    }

    private ILoggingEvent awaitLine(String text) {
        Rig.await(() ->
                log.list.stream().anyMatch(line -> line.getFormattedMessage().contains(text)));
        return log.list.stream()
                .filter(line -> line.getFormattedMessage().contains(text))
                .findFirst()
                .orElseThrow();
    }
}
