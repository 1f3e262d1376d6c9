package dev.chai.agent;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * Passes one run's events to application code, in order and on a pool's thread. The run never waits for it, so code
 * that is slow or blocks cannot delay a timer, a socket or another run. Once it lags far behind, deltas are joined,
 * which keeps the backlog no larger than the replies' own text. {@code toString} names the code in the log.
 */
abstract class Mailbox implements Runnable {

    private static final int JOIN_PAST = 256;

    /** For a receiver that takes events as they come, and is behind only because a burst has just arrived. */
    private static final int JOIN_PAST_IN_BURST = 4096;

    private static final int MAX_JOINED_CHARS = 65_536;

    /** After this many events, other runs get their turn on the thread. */
    private static final int BATCH = 512;

    private static final class Waiting {
        final RunEvent first;

        @Nullable
        StringBuilder joined;

        Waiting(RunEvent first) {
            this.first = first;
        }
    }

    private final Executor pool;

    // Guarded by this.
    private final Deque<Waiting> backlog = new ArrayDeque<>(0);
    private boolean draining;

    Mailbox(Executor pool) {
        this.pool = pool;
    }

    /** Must not throw. */
    abstract void receive(RunEvent event);

    /** Whether the receiver wants another event. After a no, it calls {@link #drain} when it does. */
    boolean hasDemand() {
        return true;
    }

    final void add(RunEvent event) {
        synchronized (this) {
            enqueue(event);
            if (!takeTurn()) {
                return;
            }
        }
        pool.execute(this);
    }

    final void drain() {
        if (takeTurn()) {
            pool.execute(this);
        }
    }

    @Override
    public final void run() {
        for (int i = 0; i < BATCH; i++) {
            RunEvent event = take();
            if (event == null) {
                return;
            }
            receive(event);
        }
        pool.execute(this);
    }

    private synchronized boolean takeTurn() {
        boolean mine = !draining && !backlog.isEmpty() && hasDemand();
        draining |= mine;
        return mine;
    }

    private void enqueue(RunEvent event) {
        Waiting last = backlog.peekLast();
        String text = textOf(event);
        if (backlog.size() < (draining ? JOIN_PAST_IN_BURST : JOIN_PAST)
                || last == null
                || text == null
                || last.first.getClass() != event.getClass()
                || (last.joined != null && last.joined.length() > MAX_JOINED_CHARS)) {
            backlog.add(new Waiting(event));
            return;
        }
        if (last.joined == null) {
            last.joined = new StringBuilder().append(textOf(last.first));
        }
        last.joined.append(text);
    }

    private synchronized @Nullable RunEvent take() {
        Waiting next = hasDemand() ? backlog.poll() : null;
        draining = next != null;
        if (next == null || next.joined == null) {
            return next == null ? null : next.first;
        }
        if (next.first instanceof RunEvent.TextDelta delta) {
            return new RunEvent.TextDelta(delta.run(), delta.step(), next.joined.toString());
        }
        RunEvent.ReasoningDelta delta = (RunEvent.ReasoningDelta) next.first;
        return new RunEvent.ReasoningDelta(delta.run(), delta.step(), next.joined.toString());
    }

    private static @Nullable String textOf(RunEvent event) {
        if (event instanceof RunEvent.TextDelta delta) {
            return delta.text();
        }
        return event instanceof RunEvent.ReasoningDelta delta ? delta.text() : null;
    }
}
