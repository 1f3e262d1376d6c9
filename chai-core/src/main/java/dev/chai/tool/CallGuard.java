package dev.chai.tool;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.chai.threads.Threads;
import io.micrometer.context.ContextRegistry;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import reactor.core.scheduler.Schedulers;

/**
 * Decides what a timeout or a cancel does to one running call. A <em>stop</em> means that the run no longer waits. A
 * <em>halt</em> follows it, unless the call must finish or is in a commit: the interrupt, the cancelled statements and
 * the cancel callbacks. A stop and a commit race for this object's lock, so exactly one of them wins.
 */
final class CallGuard {

    /** The key under which context propagation carries the guard to other threads. */
    static final String KEY = CallGuard.class.getName();

    private static final Logger log = LoggerFactory.getLogger(ToolExecution.class);
    private static final ThreadLocal<CallGuard> CURRENT = new ThreadLocal<>();

    /** How long a call whose commit won the race has to return its result. */
    private static final long RETURN_MILLIS = 2000;

    /** An interrupt closes a virtual thread's socket, so a cancelled statement gets this long to fail cleanly first. */
    private static final long CANCEL_MILLIS = 100;

    static {
        ContextRegistry.getInstance().registerThreadLocalAccessor(KEY, CURRENT);
        Schedulers.onScheduleHook(KEY, task -> {
            CallGuard guard = CURRENT.get();
            return guard == null || guard.ended ? task : () -> guard.runScheduled(task);
        });
    }

    /** A transaction of the call, from its begin to its end. */
    static final class Transaction {
        final CallGuard guard;
        // It began inside another's commit, such as in an after-commit listener, and shares that commit's fate.
        private final boolean partOfCommit;
        private List<StatementCanceller> connections = List.of();
        private boolean committing;

        private Transaction(CallGuard guard, boolean partOfCommit) {
            this.guard = guard;
            this.partOfCommit = partOfCommit;
        }

        List<StatementCanceller> connections() {
            return connections;
        }
    }

    private final String call;
    private final String runId;
    private final Runnable interrupt;
    private final boolean virtualThread;
    private final CompletableFuture<Boolean> halted = new CompletableFuture<>();
    private volatile @Nullable Consumer<Throwable> onFatal;
    private volatile boolean stopped;
    private volatile boolean ended;

    // Guarded by this.
    private final List<Transaction> open = new ArrayList<>(0);
    private @Nullable Runnable afterTransactions;
    private int commits;
    private boolean mustFinish;
    private boolean halting;
    private boolean rolledBack;
    private boolean committedLate;

    CallGuard(String tool, String runId, Runnable interrupt, boolean virtualThread) {
        this.call = tool;
        this.runId = runId;
        this.interrupt = interrupt;
        this.virtualThread = virtualThread;
    }

    /** The guard of the call that this thread works for. */
    static @Nullable CallGuard current() {
        return CURRENT.get();
    }

    /** Whether it has halted the call. */
    boolean stop() {
        synchronized (this) {
            stopped = true;
            if (mustFinish || commits > 0) {
                return false;
            }
        }
        halt();
        return true;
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

    synchronized boolean rolledBack() {
        return rolledBack;
    }

    synchronized boolean committedLate() {
        return committedLate;
    }

    CompletableFuture<Boolean> halted() {
        return halted;
    }

    /** Reactor throws a fatal error out of a scheduled task, where no subscriber would hear of it. */
    void onFatal(Consumer<Throwable> handler) {
        onFatal = handler;
    }

    /** The tool has given its result. False if transactions are still ending, after which {@code then} is run. */
    synchronized boolean end(Runnable then) {
        ended = true;
        onFatal = null;
        afterTransactions = stopped && !open.isEmpty() ? then : null;
        return afterTransactions == null;
    }

    /** @throws CancellationException if no transaction may begin any more */
    Transaction beforeBegin(boolean readOnly) {
        synchronized (this) {
            Transaction transaction = new Transaction(this, commits > 0);
            if (!isDoomed(transaction, readOnly)) {
                return transaction;
            }
        }
        recordRollback();
        throw refusal();
    }

    void afterBegin(Transaction transaction, List<StatementCanceller> connections) {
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
        }
        transaction.connections.forEach(StatementCanceller::start);
    }

    /** Whether the transaction may commit. If it may and writes, a stop waits for {@link #afterEnd}. */
    synchronized boolean tryCommit(Transaction transaction, boolean readOnly) {
        if (isDoomed(transaction, readOnly)) {
            return false;
        }
        if (!readOnly) {
            transaction.committing = true;
            commits++;
        }
        return true;
    }

    void afterEnd(Transaction transaction, boolean committed) {
        boolean undone;
        boolean haltNow = false;
        Runnable then;
        synchronized (this) {
            open.remove(transaction);
            undone = stopped && !mustFinish && !committed && !transaction.committing;
            rolledBack |= undone;
            if (transaction.committing && --commits == 0 && stopped && !mustFinish) {
                committedLate = committed && open.isEmpty();
                haltNow = !committedLate;
                if (committedLate) {
                    Threads.ENGINE.schedule(this::haltUnlessEnded, RETURN_MILLIS, MILLISECONDS);
                }
            }
            then = open.isEmpty() ? afterTransactions : null;
            afterTransactions = then == null ? afterTransactions : null;
        }
        if (undone) {
            recordRollback();
        }
        if (haltNow) {
            halt();
        }
        if (then != null) {
            // Off this thread, which has yet to give its connection back.
            Threads.ENGINE.schedule(then);
        }
    }

    /** It is no {@code TransactionException}, on which Spring would leave the transaction open. */
    static CancellationException refusal() {
        return new CancellationException("The tool call timed out or was cancelled, so its transaction may not commit");
    }

    private boolean isDoomed(Transaction transaction, boolean readOnly) {
        return stopped
                && !mustFinish
                && !(transaction.partOfCommit && commits > 0)
                // A call that has committed may still read what it needs for its result.
                && !(readOnly && committedLate && !halting);
    }

    private void recordRollback() {
        synchronized (this) {
            rolledBack = true;
        }
        log.warn("Tool \"{}\" was stopped in run {}, and its transaction was rolled back", call, runId);
    }

    private void haltUnlessEnded() {
        if (!ended) {
            halt();
        }
    }

    private void halt() {
        List<StatementCanceller> connections;
        synchronized (this) {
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

    private void runScheduled(Runnable task) {
        CallGuard previous = CURRENT.get();
        CURRENT.set(this);
        try {
            task.run();
        } catch (Error e) {
            Consumer<Throwable> handler = onFatal;
            if (handler == null) {
                throw e;
            }
            handler.accept(e);
        } finally {
            CURRENT.set(previous);
        }
    }
}
