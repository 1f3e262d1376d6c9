package dev.chai.agent.internal;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.chai.agent.RunEvent;
import dev.chai.agent.RunListener;
import dev.chai.internal.threads.Threads;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import reactor.core.Disposable;
import reactor.core.scheduler.Scheduler;

/**
 * Hands one run's events to its listeners and its caller, one at a time. Timers, tools and the event loop all emit, and
 * none of them waits for another: whoever is delivering also delivers what the others left.
 */
public final class EventDispatcher {

    /** An agent's listeners: those that are called at once, and those that have a thread for it. */
    public record Listeners(List<RunListener> direct, List<RunListener> isolated) {
        public static Listeners of(List<RunListener> all) {
            List<RunListener> direct = new ArrayList<>();
            List<RunListener> isolated = new ArrayList<>();
            all.forEach(listener -> (listener.neverBlocks() ? direct : isolated).add(listener));
            return new Listeners(direct, isolated);
        }
    }

    private static final Logger log = LoggerFactory.getLogger(EventDispatcher.class);

    /** How long the caller's last event waits for the listeners to have had it. */
    private static final long LISTENER_GRACE_MILLIS = 250;

    /** Completes when the listeners have had the terminal event. */
    final CompletableFuture<Boolean> listenersDone = new CompletableFuture<>();

    /** Completes when the terminal event is on its way to the caller. */
    final CompletableFuture<Boolean> callerTold = new CompletableFuture<>();

    private final Listeners listeners;
    private final @Nullable Mailbox mailbox;
    // A call that hangs keeps this dispatcher, and the caller holds the whole history, so the caller is dropped at the
    // end.
    private volatile RunListener caller;
    private final Scheduler scheduler;

    // Bounded by what the run's limits let it emit.
    private final Queue<RunEvent> waiting = new ConcurrentLinkedQueue<>();

    // The count starts at one, as if someone were delivering, so that all events wait for the first.
    private final AtomicInteger undelivered = new AtomicInteger(1);
    private final AtomicBoolean begun = new AtomicBoolean();
    private boolean ended;

    EventDispatcher(Listeners listeners, RunListener caller, Scheduler scheduler) {
        this.listeners = listeners;
        this.mailbox = listeners.isolated.isEmpty() ? null : new ListenerMailbox();
        this.caller = caller;
        this.scheduler = scheduler;
    }

    /** Delivers the run's first event, and then whatever was emitted before it. Later calls do nothing. */
    void emitFirst(Supplier<RunEvent> first) {
        if (begun.compareAndSet(false, true)) {
            deliverFrom(first.get());
        }
    }

    private void deliverFrom(RunEvent first) {
        deliver(first);
        while (undelivered.decrementAndGet() != 0) {
            deliver(waiting.remove());
        }
    }

    void emit(RunEvent event) {
        if (undelivered.compareAndSet(0, 1)) {
            deliverFrom(event);
            return;
        }
        waiting.add(event);
        if (undelivered.getAndIncrement() == 0) {
            deliverFrom(waiting.remove());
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
            callerTold.complete(true);
        });
        if (mailbox == null) {
            listenersDone.complete(true);
            due.complete(true);
            return;
        }
        Disposable grace = scheduler.schedule(() -> due.complete(true), LISTENER_GRACE_MILLIS, MILLISECONDS);
        unused = listenersDone.thenRun(() -> {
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
                listenersDone.complete(true);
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
