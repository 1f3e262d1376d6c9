package dev.chai.tool.internal.execution;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.chai.internal.threads.Threads;
import dev.chai.tool.ToolOutcome;
import io.micrometer.context.ContextRegistry;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Decides what a timeout or a cancel does to one running call. A <em>stop</em> means that the run no longer waits. A
 * <em>halt</em> follows it, unless the call must finish or is in a commit: the interrupt, the cancelled statements and
 * the cancel callbacks. A stop and a commit race for this object's lock, so exactly one of them wins.
 */
final class CallGuard {

    /** The key under which a Reactor context, and context propagation, carry the guard to other threads. */
    static final String KEY = CallGuard.class.getName();

    private static final Logger log = LoggerFactory.getLogger(Execution.class);
    private static final ThreadLocal<CallGuard> CURRENT = new ThreadLocal<>();

    /** How long a stopped call that has committed gets to produce its result. */
    private static final long RETURN_MILLIS = 2000;

    /** How long after its commit a {@code Mono} may still be giving its connection back, before it emits. */
    private static final long EMIT_MILLIS = 250;

    /** An interrupt closes a virtual thread's socket, so a cancelled statement gets this long to fail cleanly first. */
    private static final long CANCEL_MILLIS = 100;

    static {
        ContextRegistry.getInstance().registerThreadLocalAccessor(KEY, CURRENT);
    }

    /**
     * What became of a call's transactions.
     *
     * @param committed whether one that writes has committed, at any time
     * @param committedLate whether that commit won a race with the stop
     * @param writeUndone whether the stop rolled back or refused one that writes
     * @param anyUndone the same, for a read-only one too
     */
    record Effects(boolean committed, boolean committedLate, boolean writeUndone, boolean anyUndone) {}

    /** A transaction of the call, from its begin to its end. */
    static final class Transaction {
        final CallGuard guard;
        private final boolean readOnly;
        // It began inside another's commit, such as in an after-commit listener, and shares that commit's fate.
        private final boolean partOfCommit;
        private List<StatementCanceller> connections = List.of();
        private boolean committing;
        private volatile boolean durable;

        private Transaction(CallGuard guard, boolean readOnly, boolean partOfCommit) {
            this.guard = guard;
            this.readOnly = readOnly;
            this.partOfCommit = partOfCommit;
        }

        List<StatementCanceller> connections() {
            return connections;
        }

        /** The database has committed. What is left of the commit is the application's callbacks. */
        void markDurable() {
            durable = true;
        }
    }

    private final String tool;
    private final String runId;
    private final Runnable interrupt;
    private final boolean virtualThread;
    private final CompletableFuture<Boolean> halted = new CompletableFuture<>();
    private volatile boolean stopped;
    private volatile boolean ended;

    // Guarded by this.
    private final List<Transaction> open = new ArrayList<>(0);
    private @Nullable Runnable afterTransactions;
    private int commits;
    private long lastCommitAt;
    private boolean mustFinish;
    private boolean halting;
    private boolean committed;
    private boolean committedLate;
    private boolean writeUndone;
    private boolean anyUndone;

    CallGuard(String tool, String runId, Runnable interrupt, boolean virtualThread) {
        this.tool = tool;
        this.runId = runId;
        this.interrupt = interrupt;
        this.virtualThread = virtualThread;
    }

    /** The guard of the call that this thread works for. */
    static @Nullable CallGuard current() {
        return CURRENT.get();
    }

    /** Runs a task on this thread as part of the call. */
    void runForCall(Runnable task) {
        CallGuard previous = CURRENT.get();
        CURRENT.set(this);
        try {
            task.run();
        } finally {
            CURRENT.set(previous);
        }
    }

    /**
     * False if the call is left to finish.
     *
     * @param mono whether the call waits for a {@code Mono}, whose result a halt would throw away
     */
    boolean stop(boolean mono) {
        long delay;
        synchronized (this) {
            stopped = true;
            if (mustFinish) {
                return false;
            }
            boolean justCommitted = committed && System.nanoTime() - lastCommitAt < MILLISECONDS.toNanos(EMIT_MILLIS);
            delay = commits > 0 ? RETURN_MILLIS : mono && justCommitted && open.isEmpty() ? EMIT_MILLIS : 0;
        }
        if (delay == 0) {
            halt();
        } else {
            haltIn(delay);
        }
        return delay == 0;
    }

    synchronized void mustFinish() {
        if (stopped && !mustFinish) {
            throw new CancellationException("The call has already been stopped");
        }
        mustFinish = true;
    }

    boolean isStopped() {
        return stopped;
    }

    boolean hasEnded() {
        return ended;
    }

    synchronized Effects effects() {
        return new Effects(committed, committedLate, writeUndone, anyUndone);
    }

    CompletableFuture<Boolean> halted() {
        return halted;
    }

    /**
     * The tool has given its result. True if the call is over. False if it was stopped and has transactions open on
     * other threads; {@code later} then runs when the last has ended.
     */
    synchronized boolean end(Runnable later) {
        ended = true;
        afterTransactions = stopped && !open.isEmpty() ? later : null;
        return afterTransactions == null;
    }

    /** A call of a run inside this one was left to finish. It counts as a commit of this call that is under way. */
    void awaitNested(CompletableFuture<ToolOutcome> ending) {
        Transaction nested = new Transaction(this, false, false);
        synchronized (this) {
            open.add(nested);
        }
        var unused = ending.thenAccept(outcome -> {
            synchronized (this) {
                committedLate |= stopped && outcome.hadEffect();
            }
            close(nested);
        });
    }

    /** @throws CancellationException if no transaction may begin any more */
    Transaction beforeBegin(boolean readOnly) {
        Transaction transaction;
        synchronized (this) {
            transaction = new Transaction(this, readOnly, commits > 0);
            if (!isDoomed(transaction)) {
                return transaction;
            }
        }
        recordRollback(transaction);
        throw refusal();
    }

    void afterBegin(Transaction transaction, List<StatementCanceller> connections) {
        boolean doomed;
        synchronized (this) {
            // An outer transaction on another data source is still bound to the thread.
            transaction.connections = connections.stream()
                    .filter(own -> open.stream()
                            .flatMap(outer -> outer.connections.stream())
                            .noneMatch(own::isSameAs))
                    .toList();
            open.add(transaction);
            if (!halting) {
                return;
            }
            doomed = isDoomed(transaction);
        }
        Threads.ENGINE.schedule(
                () -> transaction.connections.forEach(StatementCanceller::start),
                doomed ? 0 : RETURN_MILLIS,
                MILLISECONDS);
    }

    /** Whether the transaction may commit. If it may and writes, a stop no longer undoes it. */
    synchronized boolean tryCommit(Transaction transaction) {
        if (isDoomed(transaction)) {
            return false;
        }
        if (!transaction.readOnly) {
            transaction.committing = true;
            commits++;
        }
        return true;
    }

    void afterEnd(Transaction transaction, boolean succeeded) {
        boolean undone;
        boolean haltNow = false;
        synchronized (this) {
            undone = stopped && !mustFinish && !succeeded && !transaction.committing;
            if (transaction.committing) {
                committed |= succeeded;
                lastCommitAt = System.nanoTime();
                if (--commits == 0 && stopped && !mustFinish) {
                    // With an outer transaction open, this was only a part of work that cannot be completed.
                    committedLate |= succeeded && open.size() == 1;
                    haltNow = !committedLate;
                }
            }
        }
        if (undone) {
            recordRollback(transaction);
        }
        close(transaction);
        if (haltNow) {
            halt();
        }
    }

    /** It is no {@code TransactionException}, on which Spring would leave the transaction open. */
    static CancellationException refusal() {
        return new CancellationException("The tool call timed out or was cancelled, so its transaction may not commit");
    }

    private boolean isDoomed(Transaction transaction) {
        return stopped
                && !mustFinish
                && !(transaction.partOfCommit && commits > 0 && !halting)
                // A call that has committed may still read what it needs for its result.
                && !(transaction.readOnly && committed);
    }

    private void recordRollback(Transaction transaction) {
        synchronized (this) {
            anyUndone = true;
            writeUndone |= !transaction.readOnly;
        }
        log.warn("Tool \"{}\" was stopped in run {}, and its transaction was rolled back", tool, runId);
    }

    private void close(Transaction transaction) {
        Runnable later = null;
        synchronized (this) {
            open.remove(transaction);
            if (open.isEmpty()) {
                later = afterTransactions;
                afterTransactions = null;
            }
        }
        if (later != null) {
            // Off this thread, which has yet to give its connection back.
            Threads.ENGINE.schedule(later);
        }
    }

    private void haltIn(long millis) {
        Threads.ENGINE.schedule(this::haltUnlessCommitting, millis, MILLISECONDS);
    }

    /** The database takes as long as it takes over a commit, and the call then gets time to return. */
    private void haltUnlessCommitting() {
        boolean wait;
        synchronized (this) {
            wait = open.stream().anyMatch(each -> each.committing && !each.durable)
                    || (committedLate && System.nanoTime() - lastCommitAt < MILLISECONDS.toNanos(EMIT_MILLIS));
        }
        if (!ended && wait) {
            haltIn(RETURN_MILLIS);
        } else if (!ended) {
            halt();
        }
    }

    private void halt() {
        List<StatementCanceller> connections;
        synchronized (this) {
            if (halting) {
                return;
            }
            halting = true;
            connections =
                    open.stream().flatMap(each -> each.connections.stream()).toList();
        }
        connections.forEach(StatementCanceller::start);
        if (virtualThread && !connections.isEmpty()) {
            Threads.ENGINE.schedule(interrupt, CANCEL_MILLIS, MILLISECONDS);
        } else {
            interrupt.run();
        }
        halted.complete(true);
    }
}
