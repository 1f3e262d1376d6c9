package dev.chai.conversation;

import dev.chai.conversation.StoreExecutor.Priority;
import dev.chai.conversation.Tables.RowKey;
import dev.chai.conversation.Tables.Rows;
import dev.chai.model.Message;
import dev.chai.model.Part;
import java.util.List;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;

/**
 * Stores what becomes of a turn's tool calls after the run has stopped waiting for them. That needs no claim, so it
 * goes on after the turn has ended. Agents use it; applications have no need to.
 */
public final class StoppedCalls {

    private final ConversationStore store;
    private final Turn turn;
    private final RowKey conversation;

    StoppedCalls(ConversationStore store, Turn turn, RowKey conversation) {
        this.store = store;
        this.turn = turn;
        this.conversation = conversation;
    }

    /** The conversation's unsettled calls as they stand now. */
    public Mono<List<UnsettledCall>> read() {
        return Turn.await(
                store.submit(Priority.ADMITTED, rows -> turn.ledger(rows).calls()));
    }

    /** Says that a call goes on, which holds for as long as a claim does. It never fails. */
    public Mono<Void> stillRunning(String idempotencyKey) {
        return change((rows, ledger) -> ledger.change(
                        idempotencyKey, call -> call.result() != null ? call : call.runningUntil(store.claimExpiry())))
                .onErrorComplete();
    }

    /** Forgets a call that was stopped before it could have any effect. */
    public Mono<Void> neverRan(String idempotencyKey) {
        return change((rows, ledger) -> ledger.neverRan(idempotencyKey));
    }

    /**
     * Stores how a call ended, for its repeats and in the history.
     *
     * @param result null unless it had its effect
     */
    public Mono<Void> ended(CallIntent call, String idempotencyKey, @Nullable String result, boolean error) {
        return change((rows, ledger) -> {
            UnsettledCall noted = ledger.find(idempotencyKey);
            Tables.Head head = rows.lockHead(conversation);
            // If the entry is gone, the conversation may have been deleted and its id used again.
            if (noted == null || noted.result() != null || head == null) {
                return;
            }
            // It counts as a call of the latest turn, or it would be forgotten before the next could repeat it.
            UnsettledCall current = noted.inTurn(Math.max(noted.turn(), head.lastTurn()));
            ledger.change(
                    idempotencyKey,
                    old -> result == null ? current.runningUntil(0) : current.withResult(result, error));
            if (result != null && !error && call.lateSeq >= 0) {
                Part late = new Part.ToolResult(call.callId, call.tool, result, false);
                String body = StoredJson.write(new Message(Message.Role.TOOL, List.of(late)));
                rows.append(conversation, turn.number(), call.lateSeq, List.of(body));
            }
        });
    }

    private Mono<Void> change(BiConsumer<Rows, CallLedger> change) {
        return turn.writeAside(rows -> {
            if (rows.lockHead(conversation) != null) {
                CallLedger ledger = turn.ledger(rows);
                change.accept(rows, ledger);
                ledger.save();
            }
            return true;
        });
    }
}
