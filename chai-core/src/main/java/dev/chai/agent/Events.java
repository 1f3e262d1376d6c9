package dev.chai.agent;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.chai.internal.threads.Threads;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import reactor.core.Disposable;
import reactor.core.scheduler.Scheduler;

/**
 * Hands one run's events to its listeners and its caller, one at a time. Timers, tools and the event loop all emit, and
 * none of them waits for another: whoever is delivering also delivers what the others left.
 */
final class Events {

    /** An agent's listeners: those that are called at once, and those that have a thread for it. */
    record Listeners(List<RunListener> direct, List<RunListener> isolated) {
        static Listeners of(List<RunListener> all) {
            List<RunListener> direct = new ArrayList<>();
            List<RunListener> isolated = new ArrayList<>();
            all.forEach(listener -> (listener.neverBlocks() ? direct : isolated).add(listener));
            return new Listeners(direct, isolated);
        }
    }

    private static final Logger log = LoggerFactory.getLogger(Events.class);

    /** How long the caller's last event waits for the listeners to have had it. */
    private static final long LISTENER_GRACE_MILLIS = 250;

    /** Completes when the listeners have had the terminal event. */
    final CompletableFuture<Boolean> heard = new CompletableFuture<>();

    /** Completes when the terminal event is on its way to the caller. */
    final CompletableFuture<Boolean> told = new CompletableFuture<>();

    private final Listeners listeners;
    private final @Nullable Mailbox mailbox;
    // Dropped at the end, since a call that hangs keeps this object and the caller has the whole history.
    private volatile RunListener caller;
    private final Scheduler scheduler;

    // Bounded by what the run's limits let it emit.
    private final Queue<RunEvent> waiting = new ConcurrentLinkedQueue<>();

    // It starts as if someone were delivering, so that all events wait for the first.
    private final AtomicInteger undelivered = new AtomicInteger(1);
    private boolean ended;

    Events(Listeners listeners, RunListener caller, Scheduler scheduler) {
        this.listeners = listeners;
        this.mailbox = listeners.isolated.isEmpty() ? null : new ListenerMailbox();
        this.caller = caller;
        this.scheduler = scheduler;
    }

    /** Delivers the run's first event, and then whatever was emitted before it. Call it once. */
    void begin(RunEvent first) {
        deliver(first);
        while (undelivered.decrementAndGet() != 0) {
            deliver(waiting.remove());
        }
    }

    void emit(RunEvent event) {
        if (undelivered.compareAndSet(0, 1)) {
            begin(event);
            return;
        }
        waiting.add(event);
        if (undelivered.getAndIncrement() == 0) {
            begin(waiting.remove());
        }
    }

    private void deliver(RunEvent event) {
        if (ended && !(event instanceof RunEvent.ToolFinishedLate)) {
            return;
        }
        for (int i = 0; i < listeners.direct.size(); i++) {
            tell(listeners.direct.get(i), event);
        }
        if (mailbox != null) {
            mailbox.add(event);
        }
        if (event instanceof RunEvent.Terminal) {
            ended = true;
            tellCallerAfterListeners(event);
        } else if (!ended) {
            tell(caller, event);
        }
    }

    private void tellCallerAfterListeners(RunEvent terminal) {
        CompletableFuture<Boolean> due = new CompletableFuture<>();
        var unused = due.thenRun(() -> {
            tell(caller, terminal);
            caller = event -> {};
            told.complete(true);
        });
        if (mailbox == null) {
            heard.complete(true);
            due.complete(true);
            return;
        }
        Disposable grace = scheduler.schedule(() -> due.complete(true), LISTENER_GRACE_MILLIS, MILLISECONDS);
        unused = heard.thenRun(() -> {
            grace.dispose();
            due.complete(true);
        });
    }

    private static void tell(RunListener listener, RunEvent event) {
        try {
            listener.onEvent(event);
        } catch (Throwable e) {
            log.warn("A listener failed on {} of run {}", event.type(), event.runId(), e);
        }
    }

    private final class ListenerMailbox extends Mailbox {

        private volatile @Nullable RunListener current;

        ListenerMailbox() {
            super(Threads.LISTENERS);
        }

        @Override
        void receive(RunEvent event) {
            for (int i = 0; i < listeners.isolated.size(); i++) {
                RunListener listener = listeners.isolated.get(i);
                current = listener;
                tell(listener, event);
            }
            if (event instanceof RunEvent.Terminal) {
                heard.complete(true);
            }
        }

        @Override
        public String toString() {
            RunListener listener = current;
            return "The listener "
                    + (listener == null ? "" : listener.getClass().getName());
        }
    }
}
