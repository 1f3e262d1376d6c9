package dev.chai.agent.internal;

import dev.chai.model.Message;
import dev.chai.model.Usage;
import java.util.List;

/** What a run had done at one moment, as its result or its error shows it. */
public record RunSnapshot(String partialText, Usage usage, List<Message> messages) {

    public static final RunSnapshot NONE = new RunSnapshot("", Usage.UNKNOWN, List.of());
}
