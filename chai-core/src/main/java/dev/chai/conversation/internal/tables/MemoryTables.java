package dev.chai.conversation.internal.tables;

import dev.chai.conversation.StoreException;
import dev.chai.model.FailureReason;
import java.time.InstantSource;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.function.LongPredicate;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Tables on the heap, bounded in bytes. Room is made from expired pauses, then from the conversations that have been
 * idle longest. A paused run, or a conversation that is paused or in use, is never dropped: the write is refused.
 */
public final class MemoryTables implements Tables, Tables.Rows {

    private static final int ROW_BYTES = 128;

    private static final class Conversation {
        final List<SortedMap<Integer, String>> turns = new ArrayList<>();

        @Nullable
        String ledger;

        Head head;
        long bytes;

        Conversation(Head head) {
            this.head = head;
        }
    }

    private final long maxBytes;
    private final InstantSource clock;
    private final Map<RowKey, Conversation> conversations = new LinkedHashMap<>(16, 0.75f, true);
    private final Map<RowKey, PausedRow> paused = new HashMap<>();
    private final Map<RowKey, List<String>> decisions = new LinkedHashMap<>();
    private final Deque<Runnable> undo = new ArrayDeque<>();
    private long bytes;
    private long decisionBytes;

    public MemoryTables(long maxBytes, InstantSource clock) {
        this.maxBytes = maxBytes;
        this.clock = clock;
    }

    @Override
    public synchronized <T> T transaction(Function<Rows, T> work) {
        try {
            T result = work.apply(this);
            makeRoom();
            return result;
        } catch (RuntimeException | Error e) {
            undo.forEach(Runnable::run);
            throw e;
        } finally {
            undo.clear();
        }
    }

    @Override
    public @Nullable Head lockHead(RowKey key) {
        Conversation conversation = conversations.get(key);
        return conversation == null ? null : conversation.head;
    }

    @Override
    public boolean insertHead(RowKey key, Head head) {
        Conversation conversation = new Conversation(head);
        conversations.put(key, conversation);
        undo.push(() -> conversations.remove(key));
        grow(conversation, 2 * sizeOf(key.id()));
        return true;
    }

    @Override
    public boolean updateHead(RowKey key, String holder, Head head) {
        Conversation conversation = conversations.get(key);
        if (conversation == null || !conversation.head.holder().equals(holder)) {
            return false;
        }
        Head before = conversation.head;
        conversation.head = head;
        undo.push(() -> conversation.head = before);
        return true;
    }

    @Override
    public void append(RowKey key, long turn, int firstSeq, List<String> bodies) {
        Conversation conversation = Objects.requireNonNull(conversations.get(key));
        List<SortedMap<Integer, String>> turns = conversation.turns;
        if (turns.size() < turn) {
            turns.add(new TreeMap<>());
            undo.push(() -> turns.remove(turns.size() - 1));
        }
        SortedMap<Integer, String> messages = turns.get((int) turn - 1);
        for (int i = 0; i < bodies.size(); i++) {
            messages.put(firstSeq + i, bodies.get(i));
        }
        undo.push(() -> messages.subMap(firstSeq, firstSeq + bodies.size()).clear());
        grow(conversation, sizeOf(bodies));
    }

    @Override
    public @Nullable List<String> latest(RowKey key, int count, LongPredicate accept) {
        Conversation conversation = conversations.get(key);
        List<SortedMap<Integer, String>> turns = conversation == null ? List.of() : conversation.turns;
        List<String> bodies = turns.subList(Math.max(0, turns.size() - count), turns.size()).stream()
                .flatMap(turn -> turn.values().stream())
                .toList();
        return accept.test(bodies.stream().mapToLong(String::length).sum()) ? bodies : null;
    }

    @Override
    public @Nullable String ledger(RowKey key) {
        Conversation conversation = conversations.get(key);
        return conversation == null ? null : conversation.ledger;
    }

    @Override
    public void putLedger(RowKey key, @Nullable String body, boolean exists) {
        Conversation conversation = Objects.requireNonNull(conversations.get(key));
        String before = conversation.ledger;
        conversation.ledger = body;
        undo.push(() -> conversation.ledger = before);
        grow(conversation, (body == null ? 0 : sizeOf(body)) - (before == null ? 0 : sizeOf(before)));
    }

    @Override
    public void deleteConversation(RowKey key) {
        Conversation removed = conversations.remove(key);
        bytes -= removed == null ? 0 : removed.bytes;
        dropPaused(row -> row.run().agent().equals(key.agent()) && key.id().equals(row.conversationId()));
    }

    @Override
    public void insertPaused(PausedRow row) {
        keep(row);
        undo.push(() -> drop(row));
    }

    @Override
    public @Nullable PausedRow findPaused(RowKey run) {
        return paused.get(run);
    }

    @Override
    public boolean deletePaused(RowKey run, String token) {
        PausedRow row = paused.get(run);
        if (row == null || !row.token().equals(token)) {
            return false;
        }
        drop(row);
        undo.push(() -> keep(row));
        return true;
    }

    /** Expired runs go when their room is needed, which spares each pause a scan. */
    @Override
    public void deletePausedExpiredBy(long time) {}

    @Override
    public List<String> approvals(
            String agent, @Nullable String conversationId, @Nullable String runId, long now, int limit) {
        return paused.values().stream()
                .filter(row -> row.run().agent().equals(agent) && row.expiresAt() > now)
                .filter(row -> conversationId == null || conversationId.equals(row.conversationId()))
                .filter(row -> runId == null || runId.equals(row.run().id()))
                .sorted(Comparator.comparingLong(PausedRow::expiresAt))
                .limit(limit)
                .map(PausedRow::approvals)
                .toList();
    }

    /** Decisions have a bound of their own, a tenth of the store's, so that a full store can still be resumed. */
    @Override
    public void insertDecisions(RowKey run, int resumeNo, List<DecisionRow> rows) {
        List<String> bodies = rows.stream().map(DecisionRow::body).toList();
        List<String> ofRun = decisions.computeIfAbsent(run, key -> new ArrayList<>());
        ofRun.addAll(bodies);
        decisionBytes += sizeOf(bodies);
        undo.push(() -> {
            ofRun.subList(ofRun.size() - bodies.size(), ofRun.size()).clear();
            decisionBytes -= sizeOf(bodies);
        });
    }

    @Override
    public List<String> decisions(RowKey run) {
        return List.copyOf(decisions.getOrDefault(run, List.of()));
    }

    private void makeRoom() {
        if (bytes > maxBytes) {
            long now = clock.millis();
            dropPaused(row -> row.expiresAt() <= now);
            // Nothing goes unless enough room results, so one oversized write cannot empty the store.
            List<RowKey> idle = new ArrayList<>();
            long left = bytes;
            for (var entries = conversations.entrySet().iterator(); left > maxBytes && entries.hasNext(); ) {
                Map.Entry<RowKey, Conversation> entry = entries.next();
                // The conversation that this transaction wrote is last, and is never dropped for its own sake.
                if (entry.getValue().head.heldUntil() <= now && entries.hasNext()) {
                    idle.add(entry.getKey());
                    left -= entry.getValue().bytes;
                }
            }
            if (left > maxBytes) {
                throw new StoreException(
                        FailureReason.STORE_FAILED,
                        "The memory store's " + maxBytes + " bytes are full of paused runs and conversations in use."
                                + " Raise chai.store.max-size, or use chai.store.type: jdbc.");
            }
            idle.forEach(conversations::remove);
            bytes = left;
        }
        for (Iterator<List<String>> oldest = decisions.values().iterator(); decisionBytes > maxBytes / 10; ) {
            decisionBytes -= sizeOf(oldest.next());
            oldest.remove();
        }
    }

    private void grow(Conversation conversation, long size) {
        conversation.bytes += size;
        bytes += size;
        undo.push(() -> {
            conversation.bytes -= size;
            bytes -= size;
        });
    }

    private void keep(PausedRow row) {
        paused.put(row.run(), row);
        bytes += sizeOf(List.of(row.approvals(), row.state()));
    }

    private void drop(PausedRow row) {
        if (paused.remove(row.run(), row)) {
            bytes -= sizeOf(List.of(row.approvals(), row.state()));
        }
    }

    private void dropPaused(Predicate<PausedRow> unwanted) {
        paused.values().stream().filter(unwanted).toList().forEach(this::drop);
    }

    private static long sizeOf(List<String> texts) {
        return texts.stream().mapToLong(MemoryTables::sizeOf).sum();
    }

    private static long sizeOf(String text) {
        return ROW_BYTES + 2L * text.length();
    }
}
