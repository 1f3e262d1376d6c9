package dev.chai.agent;

import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Hands one run's events to its listeners and then its caller, one at a time. Timers, tools and the event loop all emit,
 * and none of them waits for another: whoever is delivering also delivers what the others left.
 */
final class Events {

    private static final Logger log = LoggerFactory.getLogger(Events.class);

    private final List<RunListener> listeners;
    private final RunListener caller;
    // Bounded by what the run's limits let it emit.
    private final Queue<RunEvent> waiting = new ConcurrentLinkedQueue<>();
    private final AtomicInteger undelivered = new AtomicInteger();
    private boolean ended;

    Events(List<RunListener> listeners, RunListener caller) {
        this.listeners = listeners;
        this.caller = caller;
    }

    void emit(RunEvent event) {
        if (undelivered.compareAndSet(0, 1)) {
            deliver(event);
            if (undelivered.decrementAndGet() == 0) {
                return;
            }
        } else {
            waiting.add(event);
            if (undelivered.getAndIncrement() != 0) {
                return;
            }
        }
        do {
            deliver(waiting.remove());
        } while (undelivered.decrementAndGet() != 0);
    }

    private void deliver(RunEvent event) {
        if (ended && !(event instanceof RunEvent.ToolFinishedLate)) {
            return;
        }
        for (int i = 0; i < listeners.size(); i++) {
            tell(listeners.get(i), event);
        }
        if (!ended) {
            ended = event instanceof RunEvent.Terminal;
            tell(caller, event);
        }
    }

    private static void tell(RunListener listener, RunEvent event) {
        try {
            listener.onEvent(event);
        } catch (Throwable e) {
            log.warn("A listener failed on {} of run {}", event.type(), event.runId(), e);
        }
    }
}
