package dev.chai.tool.internal.execution;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.chai.internal.threads.Threads;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Cancels whatever a stopped call runs on its transaction's connection, and never what the next user runs there. */
final class StatementCanceller {

    private static final Logger log = LoggerFactory.getLogger(Execution.class);

    /** The waits between cancels. One that arrives between two statements does nothing, so one is not enough. */
    private static final long[] WAIT_MILLIS = {50, 150, 300, 500, 500};

    /** A cancel that takes this long may still be on its way when the driver gives up on it. */
    private static final long LOST_NANOS = MILLISECONDS.toNanos(1000);

    private final Connection connection;

    // Held while a cancel is on its way, so that the transaction's end waits for it.
    private final ReentrantLock lock = new ReentrantLock();
    private @Nullable DatabaseSession session;
    private boolean cancelled;
    private boolean finished;
    private boolean dead;

    StatementCanceller(Connection connection) {
        this.connection = connection;
        // Now, since a pool hides a connection once it is broken, while its query runs on.
        this.session = DatabaseSession.of(connection);
    }

    @SuppressWarnings("ReferenceEquality")
    boolean isSameAs(StatementCanceller other) {
        return connection == other.connection;
    }

    void start() {
        Threads.IO.schedule(() -> cancel(0));
    }

    /** The transaction is about to end. No cancel reaches the connection after this returns, unless it is closed. */
    void finish() {
        lock.lock();
        try {
            if (!finished && session != null) {
                dead = session.isClosed();
                if (cancelled) {
                    session.forgetCancel();
                }
            }
            finished = true;
        } finally {
            lock.unlock();
        }
    }

    private void cancel(int round) {
        boolean again;
        lock.lock();
        try {
            if (finished && !dead) {
                return;
            }
            session = session == null ? DatabaseSession.of(connection) : session;
            if (session != null) {
                send(session, round >= WAIT_MILLIS.length);
            }
        } catch (SQLException | RuntimeException e) {
            log.warn("A stopped tool's statement could not be cancelled", e);
        } finally {
            again = round < WAIT_MILLIS.length || !finished;
            lock.unlock();
        }
        if (again) {
            Threads.ENGINE.schedule(
                    () -> Threads.IO.schedule(() -> cancel(round + 1)),
                    WAIT_MILLIS[Math.min(round, WAIT_MILLIS.length - 1)],
                    MILLISECONDS);
        }
    }

    /** A tool that is stuck elsewhere would keep its locks and its place in the pool, so in the end it loses both. */
    private void send(DatabaseSession target, boolean last) throws SQLException {
        boolean aborted = last && !finished && target.abort();
        long since = System.nanoTime();
        cancelled = true;
        target.cancel();
        if (aborted || (!finished && System.nanoTime() - since > LOST_NANOS && target.abort())) {
            finished = true;
            dead = true;
            try {
                connection.close();
            } catch (SQLException e) {
                // The pool has found the connection closed, and replaces it.
            }
        }
    }
}
