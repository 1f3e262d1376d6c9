package dev.chai.conversation;

import dev.chai.conversation.StoreExecutor.Priority;
import dev.chai.conversation.Tables.Head;
import dev.chai.conversation.Tables.PausedRow;
import dev.chai.conversation.Tables.RowKey;
import dev.chai.conversation.Tables.Rows;
import dev.chai.internal.threads.Threads;
import dev.chai.model.FailureReason;
import dev.chai.model.MemoryLimit;
import dev.chai.model.Message;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import reactor.core.publisher.Mono;

/**
 * One run's dealings with a store. Agents use it; applications have no need to. Each method queues its write at once,
 * behind the run's earlier ones, and a cancel stops only the waiting. After a failed write nothing more is appended.
 */
public final class Turn {

    private static final Logger log = LoggerFactory.getLogger(ConversationStore.class);
    private static final String PAUSED = "paused-";
    private static final String NOBODY = "";

    /** How long an expired run is kept, to tell a late approver that it expired. */
    private static final Duration KEEP_EXPIRED = Duration.ofDays(7);

    /** A paused run that this turn has taken over, with the decisions that were stored for it. */
    public record Resumed(
            Checkpoint checkpoint,
            List<PendingApproval> pending,
            List<DecidedApproval> decisions,
            List<UnsettledCall> unsettled) {}

    /** A conversation that this turn has claimed: its latest turns, and the calls that this turn may repeat. */
    public record Claimed(List<Message> history, List<UnsettledCall> unsettled) {}

    /** The stored form of a paused run, with where its conversation's next message goes. */
    record PausedState(Checkpoint checkpoint, long turn, int nextSeq) {}

    private final ConversationStore store;
    private final RowKey run;
    private final String holder;

    // Only this turn's writes, which run one after another, touch these.
    private volatile @Nullable RowKey conversation;
    private volatile boolean held;
    private volatile boolean abandoned;
    private long turn;
    private int nextSeq;

    private CompletableFuture<?> writes = CompletableFuture.completedFuture(true);

    Turn(ConversationStore store, RowKey run, String holder) {
        this.store = store;
        this.run = run;
        this.holder = holder;
    }

    /** Claims a conversation, and loads its latest turns if {@code memory} has room for them. */
    public Mono<Claimed> claim(String conversationId, int window, MemoryLimit.Account memory) {
        RowKey key = new RowKey(run.agent(), conversationId);
        conversation = key;
        synchronized (this) {
            writes = store.released(key);
        }
        return write(Priority.NEW, rows -> {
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
            if (turn == 1) {
                return new Claimed(List.of(), List.of());
            }
            return new Claimed(
                    StoredHistory.read(load(rows, key, window, memory)),
                    ledger(rows).calls());
        });
    }

    /** A window that memory could never hold would refuse every later turn too, so it is halved until it could. */
    private List<String> load(Rows rows, RowKey key, int window, MemoryLimit.Account memory) {
        for (int turns = (int) Math.min(window, turn - 1); turns > 0; turns /= 2) {
            List<String> bodies =
                    rows.latest(key, turns, length -> memory.suitsHistory(length) && reserve(memory, length));
            if (bodies != null) {
                return bodies;
            }
            log.warn("The last {} turns are too large for chai.max-memory, so run {} is sent fewer", turns, run.id());
        }
        return List.of();
    }

    private static boolean reserve(MemoryLimit.Account memory, long length) {
        if (!memory.tryAdd(length)) {
            throw new StoreException(FailureReason.OVERLOADED, memory.refusal("the run's history"));
        }
        return true;
    }

    /**
     * Takes over a paused run, which only one of any racing callers can.
     *
     * @param callIds the calls that are decided on, all of which must be pending
     */
    public Mono<Resumed> resume(
            Set<String> callIds, Function<PendingApproval, DecidedApproval> decide, MemoryLimit.Account memory) {
        return write(Priority.NEW, rows -> {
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
            reserve(memory, row.state().length());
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
            return new Resumed(
                    state.checkpoint, pending, decisions, held ? ledger(rows).calls() : List.of());
        });
    }

    /** Appends messages, notes the calls that are about to run, and renews the claim. */
    public Mono<Void> writeAhead(List<Message> messages, List<CallIntent> calls) {
        return write(Priority.ADMITTED, rows -> {
                    put(rows, messages, holder, store.claimExpiry());
                    if (!calls.isEmpty()) {
                        CallLedger ledger = ledger(rows);
                        for (CallIntent call : calls) {
                            call.lateSeq = nextSeq++;
                            ledger.expect(call.fingerprint, call.idempotencyKey, turn);
                        }
                        ledger.save();
                    }
                    return true;
                })
                .then();
    }

    /** Appends messages, forgets the calls with these keys, and renews the claim. */
    public Mono<Void> append(List<Message> messages, List<String> settled) {
        return write(Priority.ADMITTED, rows -> {
                    put(rows, messages, holder, store.claimExpiry());
                    if (!settled.isEmpty()) {
                        CallLedger ledger = ledger(rows);
                        settled.forEach(ledger::settle);
                        ledger.save();
                    }
                    return true;
                })
                .then();
    }

    /** Only once the conversation is claimed. */
    public StoppedCalls stoppedCalls() {
        return new StoppedCalls(store, this, Objects.requireNonNull(conversation));
    }

    /** Appends the turn's last messages and lets go of the conversation. */
    public Mono<Void> finish(List<Message> messages) {
        return write(Priority.ADMITTED, rows -> put(rows, messages, NOBODY, 0) && requireWanted())
                .then();
    }

    /** Stores a paused run. Its conversation stays busy until it is resumed or expires. */
    public Mono<Void> pause(List<Message> messages, Checkpoint checkpoint, List<PendingApproval> pending) {
        long expiresAt = pending.stream()
                .mapToLong(approval -> approval.expiresAt().toEpochMilli())
                .min()
                .orElseThrow();
        return write(Priority.ADMITTED, rows -> {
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
                    return requireWanted();
                })
                .then();
    }

    /**
     * Ends a turn that failed or was cancelled: stores what it can of the open calls' results, and lets go of the
     * conversation. It never fails, since a claim that cannot be released expires. An answer or a pause that has yet
     * to commit is withdrawn.
     *
     * @return null if there is no conversation
     */
    public synchronized @Nullable Mono<Void> abandon(List<Message> results) {
        abandoned = true;
        RowKey key = conversation;
        if (key == null) {
            return null;
        }
        CompletableFuture<?> released = writes.handle((done, failure) -> failure == null)
                .thenCompose(sound -> !held
                        ? CompletableFuture.completedFuture(true)
                        : store.submit(Priority.ADMITTED, rows -> release(rows, key, sound ? results : List.of())))
                .exceptionally(failure -> false);
        writes = released.thenRun(() -> {
            throw StoreException.lostClaim();
        });
        store.releasing(key, released);
        return await(released).then();
    }

    /** Renews the claim, and fails only if it is lost: a passing fault leaves time for the next renewal. */
    public Mono<Void> renew() {
        RowKey key = conversation;
        if (key == null || !held) {
            return Mono.empty();
        }
        return await(store.submit(Priority.ADMITTED, rows -> {
                    Head head = rows.lockHead(key);
                    return head != null
                            && rows.updateHead(key, holder, new Head(head.lastTurn(), holder, store.claimExpiry()));
                }))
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

    /** The caller has been told that the run failed, so its answer or pause must not appear. */
    private boolean requireWanted() {
        if (abandoned) {
            throw new StoreException(FailureReason.CANCELLED, "The run ended before its result was stored");
        }
        return true;
    }

    long number() {
        return turn;
    }

    CallLedger ledger(Rows rows) {
        return new CallLedger(rows, Objects.requireNonNull(conversation), turn, store.now());
    }

    private synchronized <T> Mono<T> write(Priority priority, Function<Rows, T> work) {
        CompletableFuture<T> result = writes.thenCompose(done -> store.submit(priority, work));
        writes = result;
        return await(result);
    }

    /** It keeps its place among the writes, but needs no claim, and neither fails with them nor fails them. */
    synchronized Mono<Void> writeAside(Function<Rows, Boolean> work) {
        CompletableFuture<?> earlier = writes;
        CompletableFuture<Boolean> result =
                earlier.handle((done, failure) -> true).thenCompose(ready -> store.submit(Priority.ADMITTED, work));
        writes = result.handle((done, failure) -> true).thenCompose(ready -> earlier);
        store.releasing(Objects.requireNonNull(conversation), result.exceptionally(failure -> false));
        return await(result).then();
    }

    static <T> Mono<T> await(CompletableFuture<T> result) {
        return ConversationStore.await(result, Threads.ENGINE::schedule);
    }

    private static Tables.DecisionRow rowOf(DecidedApproval decision) {
        return new Tables.DecisionRow(
                decision.approver(),
                decision.approved(),
                decision.decidedAt().toEpochMilli(),
                StoredJson.write(decision));
    }
}
