package dev.chai.conversation;

import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.Objects;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.springframework.jdbc.UncategorizedSQLException;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.DataSourceUtils;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * Chai's transactions on the application's pool, whose connections go back as they came. The store and the stored traces
 * use it; applications have no need to.
 */
public final class Transactions {

    private interface Undo extends AutoCloseable {
        @Override
        void close() throws SQLException;
    }

    private final DataSource dataSource;
    private final TransactionTemplate template;

    public Transactions(DataSource dataSource, Duration timeout) {
        DataSourceTransactionManager manager = new DataSourceTransactionManager(dataSource);
        this.dataSource = Objects.requireNonNull(manager.getDataSource());
        template = new TransactionTemplate(manager);
        // Row locks and conditional updates keep the tables right. A stricter level fails unrelated transactions.
        template.setIsolationLevel(TransactionDefinition.ISOLATION_READ_COMMITTED);
        // Spring gives each statement what is left of this as its own timeout.
        template.setTimeout((int) Math.min(Integer.MAX_VALUE, timeout.toSeconds() + 1));
    }

    /** Runs {@code work} as one transaction, which Spring's JDBC classes on this thread take part in. It blocks. */
    public <T> T run(Supplier<T> work) {
        return template.execute(status -> {
            // H2 keeps a statement's timeout for the whole connection.
            try (Statement probe = DataSourceUtils.getConnection(dataSource).createStatement();
                    Undo ignored = timeoutOf(probe)) {
                return work.get();
            } catch (SQLException e) {
                throw new UncategorizedSQLException("Keeping the query timeout", null, e);
            }
        });
    }

    private static Undo timeoutOf(Statement statement) throws SQLException {
        int seconds = statement.getQueryTimeout();
        return () -> statement.setQueryTimeout(seconds);
    }
}
