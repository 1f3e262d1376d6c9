package dev.chai.conversation;

import dev.chai.conversation.Tables.Head;
import dev.chai.conversation.Tables.PausedRow;
import dev.chai.conversation.Tables.RowKey;
import dev.chai.conversation.Tables.Rows;
import dev.chai.model.FailureReason;
import dev.chai.model.Message;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;

/**
 * One run's dealings with a store. Agents use it; applications have no need to. Each method queues its write at once,
 * behind the run's earlier ones, and a cancel stops only the waiting. After a failed write nothing more is appended.
 */
public final class Turn {

    private static final String PAUSED = "paused-";
    private static final String NOBODY = "";

    /** How long an expired run is kept, to tell a late approver that it expired. */
    private static final Duration KEEP_EXPIRED = Duration.ofDays(7);

    /** A paused run that this turn has taken over, with the decisions that were stored for it. */
    public record Resumed(Checkpoint checkpoint, List<PendingApproval> pending, List<DecidedApproval> decisions) {}

    /** The stored form of a paused run, with where its conversation's next message goes. */
    record PausedState(Checkpoint checkpoint, long turn, int nextSeq) {}

    private final ConversationStore store;
    private final RowKey run;
    private final String holder;

    // Only this turn's writes, which run one after another, touch these.
    private volatile @Nullable RowKey conversation;
    private volatile boolean held;
    private long turn;
    private int nextSeq;

    private CompletableFuture<?> writes = CompletableFuture.completedFuture(true);

    Turn(ConversationStore store, RowKey run, String holder) {
        this.store = store;
        this.run = run;
        this.holder = holder;
    }

    /** Claims a conversation, and gives its latest turns. */
    public Mono<List<Message>> claim(String conversationId, int window) {
        RowKey key = new RowKey(run.agent(), conversationId);
        conversation = key;
        synchronized (this) {
            writes = store.released(key);
        }
        return write(rows -> {
            Head head = rows.lockHead(key);
            if (head != null && head.heldUntil() > store.now()) {
                throw StoreException.busy(head.holder().startsWith(PAUSED));
            }
            turn = head == null ? 1 : head.lastTurn() + 1;
            Head mine = head(holder, store.claimExpiry());
            if (!(head == null ? rows.insertHead(key, mine) : rows.updateHead(key, head.holder(), mine))) {
                throw StoreException.busy(false);
            }
            held = true;
            return StoredHistory.read(rows.latest(key, window));
        });
    }

    /**
     * Takes over a paused run, which only one of any racing callers can.
     *
     * @param callIds the calls that are decided on, all of which must be pending
     */
    public Mono<Resumed> resume(Set<String> callIds, Function<PendingApproval, DecidedApproval> decide) {
        return write(rows -> {
            PausedRow row = ConversationStore.isKey(run.id()) ? rows.findPaused(run) : null;
            if (row == null) {
                throw StoreException.notPaused();
            }
            if (row.expiresAt() <= store.now()) {
                throw new StoreException(
                        FailureReason.APPROVAL_EXPIRED,
                        "The approval expired at " + Instant.ofEpochMilli(row.expiresAt()) + ", and nothing ran");
            }
            List<PendingApproval> pending = List.of(StoredJson.read(row.approvals(), PendingApproval[].class));
            List<DecidedApproval> decisions = pending.stream()
                    .filter(call -> callIds.contains(call.callId()))
                    .map(decide)
                    .toList();
            if (decisions.size() < callIds.size()) {
                throw new StoreException(
                        FailureReason.NOT_PENDING,
                        "A decision names a call that is not pending, so none was applied. The pending calls are "
                                + pending.stream().map(PendingApproval::callId).toList());
            }
            PausedState state = StoredJson.read(row.state(), PausedState.class);
            turn = state.turn;
            nextSeq = state.nextSeq;
            // The head is locked before the paused run, as a delete locks them.
            if (row.conversationId() != null) {
                RowKey key = new RowKey(run.agent(), row.conversationId());
                if (!rows.updateHead(key, PAUSED + row.token(), head(holder, store.claimExpiry()))) {
                    throw StoreException.notPaused();
                }
                conversation = key;
                held = true;
            }
            if (!rows.deletePaused(run, row.token())) {
                throw StoreException.notPaused();
            }
            rows.insertDecisions(
                    run,
                    state.checkpoint.counters().resumes() + 1,
                    decisions.stream().map(Turn::rowOf).toList());
            return new Resumed(state.checkpoint, pending, decisions);
        });
    }

    /** Appends messages and renews the claim. */
    public Mono<Void> append(List<Message> messages) {
        return write(rows -> put(rows, messages, holder, store.claimExpiry())).then();
    }

    /** Appends the turn's last messages and lets go of the conversation. */
    public Mono<Void> finish(List<Message> messages) {
        return write(rows -> put(rows, messages, NOBODY, 0)).then();
    }

    /** Stores a paused run. Its conversation stays busy until it is resumed or expires. */
    public Mono<Void> pause(List<Message> messages, Checkpoint checkpoint, List<PendingApproval> pending) {
        long expiresAt = pending.stream()
                .mapToLong(approval -> approval.expiresAt().toEpochMilli())
                .min()
                .orElseThrow();
        return write(rows -> {
                    RowKey key = conversation;
                    if (key != null) {
                        put(rows, messages, PAUSED + holder, expiresAt);
                    }
                    rows.insertPaused(new PausedRow(
                            run,
                            holder,
                            key == null ? null : key.id(),
                            expiresAt,
                            StoredJson.write(pending.toArray(PendingApproval[]::new)),
                            StoredJson.write(new PausedState(checkpoint, turn, nextSeq))));
                    rows.deletePausedExpiredBy(store.now() - KEEP_EXPIRED.toMillis());
                    return true;
                })
                .then();
    }

    /**
     * Ends a turn that failed or was cancelled: stores what it can of the open calls' results, and lets go of the
     * conversation. It never fails, since a claim that cannot be released expires.
     */
    public synchronized Mono<Void> abandon(List<Message> results) {
        RowKey key = conversation;
        if (key == null) {
            return Mono.empty();
        }
        CompletableFuture<?> released = writes.handle((done, failure) -> failure == null)
                .thenCompose(sound -> !held
                        ? CompletableFuture.completedFuture(true)
                        : store.submit(rows -> release(rows, key, sound ? results : List.of())))
                .exceptionally(failure -> false);
        writes = released.thenRun(() -> {
            throw StoreException.lostClaim();
        });
        store.releasing(key, released);
        return Work.await(released).then();
    }

    /** Renews the claim, and fails only if it is lost: a passing fault leaves time for the next renewal. */
    public Mono<Void> renew() {
        RowKey key = conversation;
        if (key == null || !held) {
            return Mono.empty();
        }
        return Mono.fromFuture(
                        store.submit(rows -> {
                            Head head = rows.lockHead(key);
                            return head != null
                                    && rows.updateHead(
                                            key, holder, new Head(head.lastTurn(), holder, store.claimExpiry()));
                        }),
                        true)
                .onErrorReturn(true)
                .flatMap(kept -> kept ? Mono.empty() : Mono.error(StoreException.lostClaim()));
    }

    /** How often to {@link #renew}. */
    public Duration renewalInterval() {
        return store.claimTimeout().dividedBy(3);
    }

    private boolean release(Rows rows, RowKey key, List<Message> results) {
        Head head = rows.lockHead(key);
        if (head == null || !head.holder().equals(holder)) {
            return false;
        }
        if (!results.isEmpty()) {
            rows.append(
                    key, turn, nextSeq, results.stream().map(StoredJson::write).toList());
        }
        return rows.updateHead(key, holder, new Head(head.lastTurn(), NOBODY, 0));
    }

    /** The update of the head comes first and names this holder, so a stale holder writes nothing. */
    private boolean put(Rows rows, List<Message> messages, String nextHolder, long heldUntil) {
        RowKey key = Objects.requireNonNull(conversation);
        int firstSeq = nextSeq;
        nextSeq += messages.size();
        if (!rows.updateHead(key, holder, head(nextHolder, heldUntil))) {
            throw StoreException.lostClaim();
        }
        rows.append(
                key, turn, firstSeq, messages.stream().map(StoredJson::write).toList());
        return true;
    }

    /** A turn counts only once it has a message, so runs that fail early do not push history out of the window. */
    private Head head(String nextHolder, long heldUntil) {
        return new Head(nextSeq == 0 ? turn - 1 : turn, nextHolder, heldUntil);
    }

    private synchronized <T> Mono<T> write(Function<Rows, T> work) {
        CompletableFuture<T> result = writes.thenCompose(done -> store.submit(work));
        writes = result;
        return Work.await(result);
    }

    private static Tables.DecisionRow rowOf(DecidedApproval decision) {
        return new Tables.DecisionRow(
                decision.approver(),
                decision.approved(),
                decision.decidedAt().toEpochMilli(),
                StoredJson.write(decision));
    }
}
