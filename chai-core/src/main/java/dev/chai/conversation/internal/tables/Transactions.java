package dev.chai.conversation.internal.tables;

import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.Objects;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.springframework.jdbc.UncategorizedSQLException;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;

/** Runs transactions on the application's pool, whose connections go back with the settings that they came with. */
public final class Transactions {

    private interface Undo extends AutoCloseable {
        @Override
        void close() throws SQLException;
    }

    private final DataSource dataSource;
    private final TransactionTemplate template;
    private final int silenceMillis;

    public Transactions(DataSource dataSource, Duration timeout) {
        DataSourceTransactionManager manager = new DataSourceTransactionManager(dataSource);
        this.dataSource = Objects.requireNonNull(manager.getDataSource());
        template = new TransactionTemplate(manager);
        // Row locks and conditional updates keep the tables right. A stricter level fails unrelated transactions.
        template.setIsolationLevel(TransactionDefinition.ISOLATION_READ_COMMITTED);
        // Spring gives each statement what is left of this timeout as its own timeout.
        template.setTimeout((int) Math.min(Integer.MAX_VALUE, timeout.toSeconds() + 1));
        // The network timeout is longer, so that a live database can cancel the statement and keep the connection.
        silenceMillis = (int) Math.min(Integer.MAX_VALUE, (timeout.toSeconds() + 2) * 1000);
    }

    /** Runs {@code work} as one blocking transaction, which Spring's JDBC classes on this thread take part in. */
    public <T> T run(Supplier<T> work) {
        // The connection is taken here, so that it has its network timeout before Spring first uses it.
        try (Connection connection = dataSource.getConnection();
                Undo network = limitSilence(connection);
                Undo binding = bind(connection);
                // H2 keeps a statement's timeout for the whole connection.
                Statement probe = connection.createStatement();
                Undo query = timeoutOf(probe)) {
            return template.execute(status -> work.get());
        } catch (SQLException e) {
            throw new UncategorizedSQLException("Using a connection", null, e);
        }
    }

    /** After a failover, the old connections may never answer. Each connection must give its thread back and leave the pool. */
    private Undo limitSilence(Connection connection) throws SQLException {
        int before = connection.getNetworkTimeout();
        connection.setNetworkTimeout(Runnable::run, before == 0 ? silenceMillis : Math.min(before, silenceMillis));
        return () -> {
            if (!connection.isClosed()) {
                connection.setNetworkTimeout(Runnable::run, before);
            }
        };
    }

    private Undo bind(Connection connection) {
        TransactionSynchronizationManager.bindResource(dataSource, new ConnectionHolder(connection));
        return () -> TransactionSynchronizationManager.unbindResource(dataSource);
    }

    private static Undo timeoutOf(Statement statement) throws SQLException {
        int seconds = statement.getQueryTimeout();
        return () -> statement.setQueryTimeout(seconds);
    }
}
