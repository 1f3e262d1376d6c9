package dev.chai;

import com.zaxxer.hikari.HikariDataSource;
import jakarta.persistence.Entity;
import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import jakarta.persistence.Id;
import jakarta.persistence.Table;
import java.util.List;
import java.util.UUID;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.orm.jpa.JpaTransactionManager;
import org.springframework.orm.jpa.LocalContainerEntityManagerFactoryBean;
import org.springframework.orm.jpa.SharedEntityManagerCreator;
import org.springframework.orm.jpa.persistenceunit.PersistenceManagedTypes;
import org.springframework.orm.jpa.vendor.HibernateJpaVendorAdapter;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/** An application's table, written through JDBC or JPA. Nothing here tells Chai of its transaction manager. */
public final class Bank implements AutoCloseable {

    public enum Access {
        JDBC,
        JPA
    }

    @Entity(name = "Booking")
    @Table(name = "booking")
    public static class Booking {
        @Id
        String id;
    }

    public final HikariDataSource pool;
    public final PlatformTransactionManager manager;
    public final TransactionTemplate transactions;
    public final JdbcClient jdbc;
    private final Database database;
    private final String mark = "bank" + UUID.randomUUID().toString().replace("-", "");
    private final EntityManagerFactory factory;
    private final EntityManager entities;

    public Bank(Database database, Access access) {
        this.database = database;
        pool = database.create(mark);
        jdbc = JdbcClient.create(pool);
        jdbc.sql("create table booking (id varchar(64) primary key)").update();
        factory = access == Access.JPA ? entityManagerFactory() : null;
        entities = factory == null ? null : SharedEntityManagerCreator.createSharedEntityManager(factory);
        manager = factory == null ? new JdbcTransactionManager(pool) : new JpaTransactionManager(factory);
        transactions = new TransactionTemplate(manager);
    }

    private EntityManagerFactory entityManagerFactory() {
        var bean = new LocalContainerEntityManagerFactoryBean();
        bean.setDataSource(pool);
        bean.setJpaVendorAdapter(new HibernateJpaVendorAdapter());
        bean.setManagedTypes(PersistenceManagedTypes.of(Booking.class.getName()));
        bean.afterPropertiesSet();
        return bean.getObject();
    }

    /** JPA sends it at the next flush, which may be in the commit. */
    public void book(String id) {
        if (entities == null) {
            jdbc.sql("insert into booking values (?)").param(id).update();
        } else {
            Booking booking = new Booking();
            booking.id = id;
            entities.persist(booking);
        }
    }

    public void flush() {
        if (entities != null) {
            entities.flush();
        }
    }

    /** A statement that takes about this long. H2 can cancel only between rows. */
    public void slowQuery(long millis) {
        String sql = database == Database.POSTGRESQL
                ? "select count(*) from pg_sleep(" + millis / 1000.0 + ")"
                : "select sum(x) from system_range(1, " + (1 + millis * 3000) + ") where rand() < 2";
        if (entities == null) {
            jdbc.sql(sql).query().singleValue();
        } else {
            entities.createNativeQuery(sql).getSingleResult();
        }
    }

    public List<String> rows() {
        return jdbc.sql("select id from booking order by id")
                .query(String.class)
                .list();
    }

    /** Sessions that run a statement, by the database's own account. */
    public int runningStatements() {
        return database == Database.POSTGRESQL
                ? postgresSessions("state = 'active'")
                : h2Sessions("executing_statement is not null");
    }

    /** Sessions that run a statement or are in a transaction. */
    public int busySessions() {
        return database == Database.POSTGRESQL
                ? postgresSessions("state <> 'idle'")
                : h2Sessions("(executing_statement is not null or contains_uncommitted)");
    }

    public int connectionsInUse() {
        return pool.getHikariPoolMXBean().getActiveConnections();
    }

    private int postgresSessions(String condition) {
        return count("pg_stat_activity where application_name = '" + mark + "' and " + condition);
    }

    private int h2Sessions(String condition) {
        return count("information_schema.sessions where session_id <> session_id() and " + condition);
    }

    /** On a connection outside the pool, which may be full. */
    private int count(String from) {
        return JdbcClient.create(new DriverManagerDataSource(pool.getJdbcUrl()))
                .sql("select count(*) from " + from)
                .query(Integer.class)
                .single();
    }

    @Override
    public void close() {
        if (factory != null) {
            factory.close();
        }
        pool.close();
    }
}
