package dev.chai.autoconfigure.store;

import dev.chai.autoconfigure.internal.properties.ChaiConfigurationException;
import dev.chai.autoconfigure.internal.properties.StoreProperties.Initialization;
import dev.chai.conversation.ConversationStore;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Set;
import javax.sql.DataSource;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.io.ClassPathResource;
import org.springframework.jdbc.BadSqlGrammarException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.init.ResourceDatabasePopulator;
import org.springframework.jdbc.datasource.init.ScriptStatementFailedException;

/** Creates and checks the tables. An initializer bean for this job could turn off the application's own schema.sql. */
final class StoreSchema {

    /** Instances that start together can collide on each statement once, despite "if not exists". */
    private static final int ATTEMPTS = 20;

    private static final String MIGRATE =
            "run " + ConversationStore.SCHEMA + " from chai-core with Flyway or Liquibase.";

    private StoreSchema() {}

    static void prepare(DataSource database, Initialization when, List<String> tables) {
        boolean embedded = supportedUrl(database).startsWith("jdbc:h2:mem:");
        if (when == Initialization.ALWAYS || (when == Initialization.EMBEDDED && embedded)) {
            create(database);
        }
        for (String table : tables) {
            try {
                new JdbcTemplate(database).execute("select 1 from " + table + " where 1 = 0");
            } catch (BadSqlGrammarException e) {
                throw new ChaiConfigurationException(
                        "The table " + table + " is missing, or the database user may not read it.",
                        "Set chai.store.initialize-schema to always, or " + MIGRATE,
                        e);
            }
        }
    }

    private static String supportedUrl(DataSource database) {
        try (Connection connection = database.getConnection()) {
            String product = connection.getMetaData().getDatabaseProductName();
            if (!Set.of("PostgreSQL", "H2").contains(product)) {
                throw new ChaiConfigurationException(
                        "chai.store.type is jdbc, but the DataSource is " + product + ".", "Use PostgreSQL or H2.");
            }
            return String.valueOf(connection.getMetaData().getURL());
        } catch (SQLException e) {
            throw new ChaiConfigurationException(
                    "chai.store.type is jdbc, but the database cannot be reached: " + e.getMessage(),
                    "Start the database, or correct spring.datasource.url, username and password.",
                    e);
        }
    }

    private static void create(DataSource database) {
        ClassPathResource script =
                new ClassPathResource(ConversationStore.SCHEMA, ConversationStore.class.getClassLoader());
        for (int attempt = 1; ; attempt++) {
            try {
                new ResourceDatabasePopulator(script).execute(database);
                return;
            } catch (ScriptStatementFailedException e) {
                if (attempt == ATTEMPTS) {
                    Throwable cause = NestedExceptionUtils.getMostSpecificCause(e);
                    throw new ChaiConfigurationException(
                            "Chai could not create its tables: " + cause.getMessage(),
                            "Let the database user create tables, or set chai.store.initialize-schema to never and "
                                    + MIGRATE,
                            e);
                }
            }
        }
    }
}
