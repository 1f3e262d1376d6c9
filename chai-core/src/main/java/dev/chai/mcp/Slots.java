package dev.chai.mcp;

import java.util.ArrayDeque;
import java.util.Deque;
import reactor.core.publisher.Mono;
import reactor.core.publisher.Sinks;
import reactor.core.scheduler.Schedulers;

/**
 * Limits the calls in flight across a server's tools, in order of arrival. The executor applies the same limit to each
 * tool first, which bounds the number that wait here.
 */
final class Slots {

    private final Deque<Sinks.Empty<Void>> waiting = new ArrayDeque<>();
    private int free;

    Slots(int count) {
        free = count;
    }

    <T> Mono<T> run(Mono<T> call) {
        return Mono.using(this::enter, turn -> turn.asMono().then(call), this::leave, false);
    }

    private synchronized Sinks.Empty<Void> enter() {
        Sinks.Empty<Void> turn = Sinks.empty();
        if (free > 0) {
            free--;
            turn.tryEmitEmpty();
        } else {
            waiting.add(turn);
        }
        return turn;
    }

    private void leave(Sinks.Empty<Void> turn) {
        Sinks.Empty<Void> next;
        synchronized (this) {
            if (waiting.remove(turn)) {
                return;
            }
            next = waiting.poll();
            if (next == null) {
                free++;
                return;
            }
        }
        // On another thread, so that a queue of calls which fail at once does not deepen the stack.
        Schedulers.parallel().schedule(next::tryEmitEmpty);
    }
}
