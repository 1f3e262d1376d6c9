package dev.chai.tool.internal.execution;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import org.hibernate.FlushMode;
import org.hibernate.Session;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.orm.jpa.EntityManagerHolder;
import org.springframework.transaction.ConfigurableTransactionManager;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.DefaultTransactionStatus;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.ClassUtils;

/** Tells a call's {@link CallGuard} of each transaction that begins in it, and asks it before each commit. */
public final class TransactionGate implements TransactionExecutionListener {

    private static final Logger log = LoggerFactory.getLogger(Execution.class);
    private static final TransactionGate GATE = new TransactionGate();
    private static final boolean JDBC = ClassUtils.isPresent(
            "org.springframework.jdbc.datasource.ConnectionHolder", TransactionGate.class.getClassLoader());

    private static final boolean HIBERNATE =
            ClassUtils.isPresent("org.hibernate.Session", TransactionGate.class.getClassLoader());

    /** It comes before the application's after-commit callbacks, which come before {@link #afterCommit}. */
    private record Durability(CallGuard.Transaction transaction) implements TransactionSynchronization {
        @Override
        public int getOrder() {
            return HIGHEST_PRECEDENCE;
        }

        @Override
        public void afterCommit() {
            transaction.markDurable();
        }
    }

    private static final class Watched {
        final CallGuard.Transaction transaction;
        boolean interrupted;

        Watched(CallGuard.Transaction transaction) {
            this.transaction = transaction;
        }
    }

    // A reactive transaction ends on another thread than it began on, or never if its begin is cancelled.
    private final Map<TransactionExecution, Watched> watched = Collections.synchronizedMap(new WeakHashMap<>());

    private TransactionGate() {
        ReactorHooks.install();
    }

    /** The listeners are replaced and not added to, since the manager may already be in use. */
    public static synchronized void addTo(ConfigurableTransactionManager manager) {
        List<TransactionExecutionListener> listeners = new ArrayList<>(manager.getTransactionExecutionListeners());
        if (!listeners.contains(GATE)) {
            listeners.add(GATE);
            manager.setTransactionExecutionListeners(listeners);
        }
    }

    @Override
    public void beforeBegin(TransactionExecution execution) {
        CallGuard guard = CallGuard.current();
        if (guard != null && execution.isNewTransaction()) {
            watched.put(execution, new Watched(guard.beforeBegin(execution.isReadOnly())));
        }
    }

    @Override
    public void afterBegin(TransactionExecution execution, @Nullable Throwable failure) {
        Watched own = failure == null ? watched.get(execution) : watched.remove(execution);
        if (own != null && failure == null) {
            boolean jdbc = JDBC && execution instanceof TransactionStatus;
            own.transaction.guard.afterBegin(own.transaction, jdbc ? Jdbc.boundConnections() : List.of());
            if (execution instanceof DefaultTransactionStatus status && status.isNewSynchronization()) {
                TransactionSynchronizationManager.registerSynchronization(new Durability(own.transaction));
            }
        }
    }

    @Override
    public void beforeCommit(TransactionExecution execution) {
        Watched own = watched.get(execution);
        if (own == null) {
            return;
        }
        CallGuard guard = own.transaction.guard;
        boolean allowed = false;
        try {
            if (!guard.isStopped()) {
                flush(execution);
            }
            allowed = guard.tryCommit(own.transaction);
        } finally {
            prepareEnd(own, !allowed);
        }
        if (!allowed) {
            throw CallGuard.refusal();
        }
    }

    @Override
    public void beforeRollback(TransactionExecution execution) {
        Watched own = watched.get(execution);
        if (own != null) {
            prepareEnd(own, true);
        }
    }

    @Override
    public void afterCommit(TransactionExecution execution, @Nullable Throwable failure) {
        end(execution, failure == null);
    }

    @Override
    public void afterRollback(TransactionExecution execution, @Nullable Throwable failure) {
        end(execution, false);
    }

    /** JPA writes during its commit. Done first, a write that waits for a lock can still be cancelled. */
    private static void flush(TransactionExecution execution) {
        if (execution instanceof DefaultTransactionStatus status
                && status.getTransaction().getClass().getName().startsWith("org.springframework.orm.")
                && !status.isReadOnly()
                && !status.isRollbackOnly()
                && !(HIBERNATE && Hibernate.flushesByHand())) {
            status.flush();
        }
    }

    /** A pending interrupt would close a virtual thread's connection in place of rolling it back. */
    private static void prepareEnd(Watched own, boolean rollback) {
        List<StatementCanceller> connections = own.transaction.connections();
        connections.forEach(StatementCanceller::finish);
        own.interrupted |= rollback && !connections.isEmpty() && Thread.interrupted();
    }

    private void end(TransactionExecution execution, boolean committed) {
        Watched own = watched.remove(execution);
        if (own == null) {
            return;
        }
        // A commit that fails in an application's synchronization is rolled back with no notice before.
        prepareEnd(own, false);
        own.transaction.guard.afterEnd(own.transaction, committed);
        if (own.interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    /** Loaded only with Hibernate, whose commit writes nothing in this mode. */
    private static final class Hibernate {
        static boolean flushesByHand() {
            return TransactionSynchronizationManager.getResourceMap().values().stream()
                    .anyMatch(resource -> resource instanceof EntityManagerHolder holder
                            && holder.getEntityManager().getDelegate() instanceof Session session
                            && session.getHibernateFlushMode() == FlushMode.MANUAL);
        }
    }

    /** Loaded only with Spring JDBC, through which JPA exposes its connection too. */
    private static final class Jdbc {
        static List<StatementCanceller> boundConnections() {
            List<StatementCanceller> connections = new ArrayList<>(1);
            try {
                for (Object resource :
                        TransactionSynchronizationManager.getResourceMap().values()) {
                    if (resource instanceof ConnectionHolder holder && holder.getConnectionHandle() != null) {
                        connections.add(new StatementCanceller(
                                holder.getConnectionHandle().getConnection()));
                    }
                }
            } catch (RuntimeException e) {
                // Thrown from here, it would leave the transaction open.
                log.warn("The connection of a tool's transaction is out of reach, so a stop cannot cancel on it", e);
            }
            return connections;
        }
    }
}
