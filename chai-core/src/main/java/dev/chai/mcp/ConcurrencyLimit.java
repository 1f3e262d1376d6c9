package dev.chai.mcp;

import dev.chai.internal.threads.Threads;
import java.io.IOException;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.Set;
import reactor.core.publisher.Sinks;

/** Limits the calls in flight across a server's tools, in order of arrival. */
final class ConcurrencyLimit {

    private static final int MAX_WAITING = 10_000;

    private final int count;
    private final Set<Sinks.Empty<Void>> running = new HashSet<>();
    private final Set<Sinks.Empty<Void>> waiting = new LinkedHashSet<>();

    ConcurrencyLimit(int count) {
        this.count = count;
    }

    /** Gives a turn, which completes when the call may go ahead and fails if too many wait. */
    synchronized Sinks.Empty<Void> enter() {
        Sinks.Empty<Void> turn = Sinks.empty();
        if (running.size() < count) {
            running.add(turn);
            turn.tryEmitEmpty();
        } else if (waiting.size() < MAX_WAITING) {
            waiting.add(turn);
        } else {
            turn.tryEmitError(new IOException(MAX_WAITING + " calls already wait for it"));
        }
        return turn;
    }

    /** Frees the turn's slot or its place in the queue. Leaving twice is harmless. */
    synchronized void leave(Sinks.Empty<Void> turn) {
        waiting.remove(turn);
        if (running.remove(turn) && !waiting.isEmpty()) {
            Sinks.Empty<Void> next = waiting.iterator().next();
            waiting.remove(next);
            running.add(next);
            // The next call starts on another thread, so that calls which fail at once do not deepen the stack.
            Threads.ENGINE.schedule(next::tryEmitEmpty);
        }
    }
}
