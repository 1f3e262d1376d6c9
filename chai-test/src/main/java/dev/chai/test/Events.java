package dev.chai.test;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A stream's events, grouped so that a fault can strike between deltas: the opening, then each delta with the events
 * that lead up to it, then the ending. For a plain reply nothing is written.
 */
final class Events {

    private final boolean wanted;
    private final List<String> pieces = new ArrayList<>();
    private final StringBuilder pending = new StringBuilder();
    private String repeatable = "";
    private int count;

    Events(boolean wanted) {
        this.wanted = wanted;
    }

    static String data(Object json) {
        return "data: " + Json.write(json) + "\n\n";
    }

    static String named(String name, Object json) {
        return "event: " + name + "\n" + data(json);
    }

    /** An event that is named after the type in its data. */
    static String typed(String type, Map<String, @Nullable Object> fields) {
        Map<String, @Nullable Object> json = Json.obj("type", type);
        json.putAll(fields);
        return named(type, json);
    }

    /** How many events have been written. */
    int count() {
        return count;
    }

    void add(Supplier<String> event) {
        if (wanted) {
            pending.append(event.get());
            count++;
        }
    }

    /** Ends the opening, which is all that a fault after no deltas lets through. */
    void opened() {
        endPiece();
    }

    void deltas(List<String> deltas, Function<String, String> event) {
        for (String delta : wanted ? deltas : List.<String>of()) {
            repeatable = event.apply(delta);
            add(this::repeatable);
            endPiece();
        }
    }

    /** Names the event that can follow the last delta for ever, where that delta itself cannot. */
    void repeatable(Supplier<String> event) {
        repeatable = wanted ? event.get() : "";
    }

    String repeatable() {
        return repeatable;
    }

    /** The opening, one piece per delta, and the ending. */
    List<String> finish() {
        endPiece();
        return pieces;
    }

    private void endPiece() {
        pieces.add(pending.toString());
        pending.setLength(0);
    }
}
