package dev.chai;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.classic.spi.ThrowableProxyUtil;
import ch.qos.logback.core.AppenderBase;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.slf4j.LoggerFactory;

/** What Chai logs at WARN or above while this is open, with stack traces. */
public final class Logged extends AppenderBase<ILoggingEvent> implements AutoCloseable {

    public final List<String> lines = new CopyOnWriteArrayList<>();
    private final Logger chai = (Logger) LoggerFactory.getLogger("dev.chai");
    private final Level before = chai.getLevel();

    public Logged() {
        start();
        chai.setLevel(Level.WARN);
        chai.addAppender(this);
    }

    @Override
    protected void append(ILoggingEvent event) {
        var error = event.getThrowableProxy();
        lines.add(event.getFormattedMessage() + (error == null ? "" : "\n" + ThrowableProxyUtil.asString(error)));
    }

    public String await(String text) {
        Rig.await(() -> lines.stream().anyMatch(line -> line.contains(text)));
        return lines.stream().filter(line -> line.contains(text)).findFirst().orElseThrow();
    }

    @Override
    public void close() {
        chai.detachAppender(this);
        chai.setLevel(before);
    }
}
