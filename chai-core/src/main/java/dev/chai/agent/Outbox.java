package dev.chai.agent;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.FluxSink;

/**
 * Passes a run's events to a stream's subscriber. The run never waits for the subscriber, so a slow one cannot trip a
 * timer. Once it lags far behind, deltas are joined, which keeps the backlog no larger than the replies' own text.
 */
final class Outbox implements RunListener {

    private static final int JOIN_PAST = 256;
    private static final int MAX_JOINED_CHARS = 65_536;

    private static final class Waiting {
        final RunEvent first;

        @Nullable
        StringBuilder joined;

        Waiting(RunEvent first) {
            this.first = first;
        }
    }

    private final FluxSink<RunEvent> sink;
    private final Deque<Waiting> backlog = new ArrayDeque<>(0);
    private final AtomicInteger drains = new AtomicInteger();
    // Once set, events go through the backlog, which requests drain from other threads.
    private boolean lagged;

    Outbox(FluxSink<RunEvent> sink) {
        this.sink = sink;
        sink.onRequest(demand -> drain());
    }

    @Override
    public void onEvent(RunEvent event) {
        if (!lagged && sink.requestedFromDownstream() > 0) {
            send(event);
        } else {
            lagged = true;
            add(event);
            drain();
        }
    }

    private synchronized void add(RunEvent event) {
        Waiting last = backlog.peekLast();
        String text = textOf(event);
        if (backlog.size() < JOIN_PAST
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
        Waiting next = backlog.poll();
        if (next == null || next.joined == null) {
            return next == null ? null : next.first;
        }
        if (next.first instanceof RunEvent.TextDelta delta) {
            return new RunEvent.TextDelta(delta.run(), delta.step(), next.joined.toString());
        }
        RunEvent.ReasoningDelta delta = (RunEvent.ReasoningDelta) next.first;
        return new RunEvent.ReasoningDelta(delta.run(), delta.step(), next.joined.toString());
    }

    private void drain() {
        if (drains.getAndIncrement() != 0) {
            return;
        }
        do {
            RunEvent event;
            while (sink.requestedFromDownstream() > 0 && (event = take()) != null) {
                send(event);
            }
        } while (drains.decrementAndGet() != 0);
    }

    private void send(RunEvent event) {
        sink.next(event);
        if (event instanceof RunEvent.Returned) {
            sink.complete();
        } else if (event instanceof RunEvent.Aborted aborted && !sink.isCancelled()) {
            sink.error(aborted.error());
        }
    }

    private static @Nullable String textOf(RunEvent event) {
        if (event instanceof RunEvent.TextDelta delta) {
            return delta.text();
        }
        return event instanceof RunEvent.ReasoningDelta delta ? delta.text() : null;
    }
}
