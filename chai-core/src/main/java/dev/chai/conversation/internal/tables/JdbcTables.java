package dev.chai.conversation.internal.tables;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import java.util.function.LongPredicate;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.dao.DuplicateKeyException;
import org.springframework.jdbc.core.simple.JdbcClient;

/** The tables of {@code schema.sql}, in SQL that PostgreSQL and H2 share. */
public final class JdbcTables implements Tables, Tables.Rows {

    private static final String CONVERSATION = " where agent = ? and conversation_id = ?";
    private static final String RUN = " where agent = ? and run_id = ?";

    private static final String LEDGER = CONVERSATION + " and turn = ?";

    /** The ledger is a row among the messages, in a turn that no window reaches. */
    private static final long LEDGER_TURN = Long.MIN_VALUE;

    private static final int SMALL_WINDOW_BYTES = 512 * 1024;

    private final JdbcClient jdbc;
    private final Transactions transactions;

    public JdbcTables(DataSource dataSource, Duration timeout) {
        jdbc = JdbcClient.create(dataSource);
        transactions = new Transactions(dataSource, timeout);
    }

    @Override
    public <T> T transaction(Function<Rows, T> work) {
        return transactions.run(() -> work.apply(this));
    }

    @Override
    public @Nullable Head lockHead(RowKey conversation) {
        String select = "select last_turn, holder, held_until from chai_conversation" + CONVERSATION + " for update";
        return sql(select, conversation)
                .query((row, n) -> new Head(row.getLong(1), row.getString(2), row.getLong(3)))
                .optional()
                .orElse(null);
    }

    @Override
    public boolean insertHead(RowKey conversation, Head head) {
        try {
            String into = "chai_conversation (agent, conversation_id, last_turn, holder, held_until)";
            insert(into, conversation, head.lastTurn(), head.holder(), head.heldUntil());
            return true;
        } catch (DuplicateKeyException e) {
            return false;
        }
    }

    @Override
    public boolean updateHead(RowKey conversation, String holder, Head head) {
        String update = "update chai_conversation set last_turn = ?, holder = ?, held_until = ?" + CONVERSATION;
        var statement = jdbc.sql(update + " and holder = ?").params(head.lastTurn(), head.holder(), head.heldUntil());
        return statement.params(conversation.agent(), conversation.id(), holder).update() == 1;
    }

    @Override
    public void append(RowKey conversation, long turn, int firstSeq, List<String> bodies) {
        for (int i = 0; i < bodies.size(); i++) {
            String into = "chai_message (agent, conversation_id, turn, seq, body)";
            insert(into, conversation, turn, firstSeq + i, bodies.get(i));
        }
    }

    @Override
    public @Nullable List<String> latest(RowKey conversation, int turns, LongPredicate accept) {
        AtomicLong length = new AtomicLong();
        // A driver loads all rows at once, so a large window comes back empty until there is room for it.
        String total = "sum(octet_length(body)) over ()";
        String columns = total + ", case when " + total + " <= " + SMALL_WINDOW_BYTES + " then body else '' end";
        List<String> small = window(columns, conversation, turns)
                .query((row, n) -> {
                    length.set(row.getLong(1));
                    return Objects.requireNonNull(row.getString(2));
                })
                .list();
        if (!accept.test(length.get())) {
            return null;
        }
        return length.get() <= SMALL_WINDOW_BYTES ? small : texts(window("body", conversation, turns));
    }

    private JdbcClient.StatementSpec window(String columns, RowKey conversation, int turns) {
        String last = "(select last_turn from chai_conversation" + CONVERSATION + ")";
        // With no upper bound, PostgreSQL expects a third of a long conversation, and scans the table.
        String window = " and turn > " + last + " - ? and turn <= " + last;
        String select = "select " + columns + " from chai_message" + CONVERSATION + window + " order by turn, seq";
        return sql(select, conversation)
                .params(conversation.agent(), conversation.id(), turns)
                .params(conversation.agent(), conversation.id());
    }

    @Override
    public @Nullable String ledger(RowKey conversation) {
        List<String> body = texts(sql("select body from chai_message" + LEDGER, conversation, LEDGER_TURN));
        return body.isEmpty() ? null : body.get(0);
    }

    @Override
    public void putLedger(RowKey conversation, @Nullable String body, boolean exists) {
        if (body == null) {
            sql("delete from chai_message" + LEDGER, conversation, LEDGER_TURN).update();
        } else if (exists) {
            jdbc.sql("update chai_message set body = ?" + LEDGER)
                    .params(body, conversation.agent(), conversation.id(), LEDGER_TURN)
                    .update();
        } else {
            append(conversation, LEDGER_TURN, 0, List.of(body));
        }
    }

    @Override
    public void deleteConversation(RowKey conversation) {
        // The head goes first: its delete waits for a write in progress, and fails the next write.
        for (String table : List.of("chai_conversation", "chai_message", "chai_paused_run")) {
            sql("delete from " + table + CONVERSATION, conversation).update();
        }
    }

    @Override
    public void insertPaused(PausedRow row) {
        String into = "chai_paused_run (agent, run_id, token, conversation_id, expires_at, approvals, state)";
        insert(into, row.run(), row.token(), row.conversationId(), row.expiresAt(), row.approvals(), row.state());
    }

    @Override
    public @Nullable PausedRow findPaused(RowKey run) {
        return sql("select token, conversation_id, expires_at, approvals, state from chai_paused_run" + RUN, run)
                .query((row, n) -> new PausedRow(
                        run, row.getString(1), row.getString(2), row.getLong(3), row.getString(4), row.getString(5)))
                .optional()
                .orElse(null);
    }

    @Override
    public boolean deletePaused(RowKey run, String token) {
        String delete = "delete from chai_paused_run" + RUN + " and token = ?";
        return sql(delete, run, token).update() == 1;
    }

    @Override
    public void deletePausedExpiredBy(long time) {
        jdbc.sql("delete from chai_paused_run where expires_at <= ?")
                .param(time)
                .update();
    }

    @Override
    public List<String> approvals(
            String agent, @Nullable String conversationId, @Nullable String runId, long now, int limit) {
        StringBuilder select =
                new StringBuilder("select approvals from chai_paused_run where agent = ? and expires_at > ?");
        List<Object> values = new ArrayList<>(List.of(agent, now));
        if (conversationId != null) {
            select.append(" and conversation_id = ?");
            values.add(conversationId);
        }
        if (runId != null) {
            select.append(" and run_id = ?");
            values.add(runId);
        }
        return texts(
                jdbc.sql(select + " order by expires_at limit ?").params(values).param(limit));
    }

    @Override
    public void insertDecisions(RowKey run, int resumeNo, List<DecisionRow> decisions) {
        for (int i = 0; i < decisions.size(); i++) {
            DecisionRow row = decisions.get(i);
            String into = "chai_decision (agent, run_id, resume_no, seq, approver, approved, decided_at, body)";
            insert(into, run, resumeNo, i, row.approver(), row.approved(), row.decidedAt(), row.body());
        }
    }

    @Override
    public List<String> decisions(RowKey run) {
        return texts(sql("select body from chai_decision" + RUN + " order by resume_no, seq", run));
    }

    private void insert(String tableAndColumns, RowKey key, @Nullable Object... others) {
        String insert = "insert into " + tableAndColumns + " values (?, ?" + ", ?".repeat(others.length) + ")";
        sql(insert, key, others).update();
    }

    /** A statement whose first two parameters are the key's. */
    private JdbcClient.StatementSpec sql(String sql, RowKey key, @Nullable Object... others) {
        return jdbc.sql(sql).params(key.agent(), key.id()).params(Arrays.asList(others));
    }

    private static List<String> texts(JdbcClient.StatementSpec query) {
        return query.query((row, n) -> Objects.requireNonNull(row.getString(1))).list();
    }
}
