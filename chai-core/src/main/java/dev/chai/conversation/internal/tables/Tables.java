package dev.chai.conversation.internal.tables;

import java.util.List;
import java.util.function.Function;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/**
 * The rows behind a store, with none of the store's rules, so that each rule is written once. {@code schema.sql}
 * describes the columns.
 */
public interface Tables {

    record RowKey(String agent, String id) {}

    record Head(long lastTurn, String holder, long heldUntil) {}

    record PausedRow(
            RowKey run,
            String token,
            @Nullable String conversationId,
            long expiresAt,
            String approvals,
            String state) {}

    record DecisionRow(String approver, boolean approved, long decidedAt, String body) {}

    /** Runs {@code work} as one transaction, and may block. If {@code work} throws, none of its changes stay. */
    <T> T transaction(Function<Rows, T> work);

    /** What a transaction can do. */
    interface Rows {

        /** Reads a conversation's head, and locks the head until the transaction ends. */
        @Nullable
        Head lockHead(RowKey conversation);

        /** False if another transaction has made the head in the meantime. This transaction can then only fail. */
        boolean insertHead(RowKey conversation, Head head);

        /** False if the conversation is gone or has another holder. */
        boolean updateHead(RowKey conversation, String holder, Head head);

        void append(RowKey conversation, long turn, int firstSeq, List<String> bodies);

        /**
         * The bodies of the latest turns, in order.
         *
         * @param accept is given the bodies' total length, before a large window is loaded
         * @return null if the length is not accepted
         */
        @Nullable
        List<String> latest(RowKey conversation, int turns, LongPredicate accept);

        /** The body that lists the conversation's unsettled calls. */
        @Nullable
        String ledger(RowKey conversation);

        /** A null body deletes the ledger. */
        void putLedger(RowKey conversation, @Nullable String body, boolean exists);

        /** Also deletes the conversation's paused runs. */
        void deleteConversation(RowKey conversation);

        void insertPaused(PausedRow row);

        @Nullable
        PausedRow findPaused(RowKey run);

        /** False if another transaction has taken the run. */
        boolean deletePaused(RowKey run, String token);

        void deletePausedExpiredBy(long time);

        /** The approvals of paused runs that expire after {@code now}, soonest first. A null matches any. */
        List<String> approvals(
                String agent, @Nullable String conversationId, @Nullable String runId, long now, int limit);

        void insertDecisions(RowKey run, int resumeNo, List<DecisionRow> decisions);

        List<String> decisions(RowKey run);
    }
}
