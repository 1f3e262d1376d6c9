package dev.chai.tool;

import static org.assertj.core.api.Assertions.assertThat;

import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.classic.spi.ThrowableProxyUtil;
import ch.qos.logback.core.read.ListAppender;
import dev.chai.Rig;
import dev.chai.agent.Agent;
import dev.chai.test.Reply;
import java.util.concurrent.CopyOnWriteArrayList;
import org.assertj.core.api.AbstractStringAssert;
import org.junit.jupiter.api.AutoClose;
import org.slf4j.LoggerFactory;
import tools.jackson.core.JsonGenerator;
import tools.jackson.databind.SerializationContext;
import tools.jackson.databind.ValueSerializer;
import tools.jackson.databind.json.JsonMapper;

/** Has a tool return a value, and gives what the server saw of it. */
abstract class ResultsFixture {

    static final String NUMBER = "4111111111111111";

    record None() {}

    static class Mask extends ValueSerializer<Object> {
        @Override
        public void serialize(Object value, JsonGenerator json, SerializationContext context) {
            json.writeString("****");
        }
    }

    @AutoClose
    final Rig rig = new Rig();

    String seen(Object value) {
        return seen(rig.agent(), value);
    }

    String seen(JsonMapper.Builder mapper, Object value) {
        return seen(rig.agent().jsonMapper(mapper.build()), value);
    }

    String seen(Agent.Builder agent, Object value) {
        return call(agent.tools(Tools.of("get", "Gets it", None.class, (none, context) -> value)), "{}");
    }

    String call(Agent.Builder agent, String arguments) {
        rig.fake.script(Reply.toolCall("get", arguments), Reply.text("Done."));
        agent.build().generate("Go");
        return rig.results(rig.fake.requestCount() - 1).get(0);
    }

    /** Asserts that the model got an error in place of the value, and goes on with what was logged. */
    AbstractStringAssert<?> assertRefused(JsonMapper.Builder mapper, Object value) {
        Logger logger = (Logger) LoggerFactory.getLogger("dev.chai");
        ListAppender<ILoggingEvent> log = new ListAppender<>();
        log.list = new CopyOnWriteArrayList<>();
        log.start();
        logger.addAppender(log);
        try {
            assertThat(seen(mapper, value))
                    .contains("its result could not be read")
                    .doesNotContain(NUMBER);
        } finally {
            logger.detachAppender(log);
        }
        return assertThat(log.list.stream()
                .filter(line -> line.getThrowableProxy() != null)
                .map(line -> ThrowableProxyUtil.asString(line.getThrowableProxy()))
                .toList()
                .toString());
    }

    AbstractStringAssert<?> assertRefused(Object value) {
        return assertRefused(JsonMapper.builder(), value);
    }
}
