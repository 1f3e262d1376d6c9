package dev.chai.conversation;

import dev.chai.conversation.Tables.RowKey;
import dev.chai.conversation.Tables.Rows;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * A conversation's unsettled calls within one transaction, which must hold the lock on the conversation's head. It has
 * those of a turn and of the turn before, and those that are still running.
 */
final class CallLedger {

    private final Rows rows;
    private final RowKey conversation;
    private final @Nullable String stored;
    private final Map<String, UnsettledCall> byKey = new LinkedHashMap<>();

    CallLedger(Rows rows, RowKey conversation, long turn, long now) {
        this.rows = rows;
        this.conversation = conversation;
        this.stored = rows.ledger(conversation);
        for (UnsettledCall call :
                stored == null ? new UnsettledCall[0] : StoredJson.read(stored, UnsettledCall[].class)) {
            boolean running = call.runningUntil() > now;
            if (running || call.turn() >= turn - 1) {
                byKey.put(call.idempotencyKey(), running ? call : call.runningUntil(0));
            }
        }
    }

    List<UnsettledCall> calls() {
        return List.copyOf(byKey.values());
    }

    @Nullable
    UnsettledCall find(String idempotencyKey) {
        return byKey.get(idempotencyKey);
    }

    /** Notes a call that is about to run. A repeat takes its first call's entry into this turn. */
    void expect(String fingerprint, String idempotencyKey, long turn) {
        UnsettledCall call = new UnsettledCall(fingerprint, idempotencyKey, turn, false, 0, null, false);
        byKey.merge(idempotencyKey, call, (first, repeat) -> first.repeatedIn(turn));
    }

    /** It does nothing to a call that has been settled, or whose conversation was deleted. */
    void change(String idempotencyKey, UnaryOperator<UnsettledCall> change) {
        byKey.computeIfPresent(idempotencyKey, (key, call) -> change.apply(call));
    }

    /** Forgets a call that had no effect, unless a repeat, which may have one, shares its entry. */
    void neverRan(String idempotencyKey) {
        byKey.computeIfPresent(idempotencyKey, (key, call) -> call.repeated() ? call : null);
    }

    void settle(String idempotencyKey) {
        byKey.remove(idempotencyKey);
    }

    void save() {
        String body = byKey.isEmpty() ? null : StoredJson.write(byKey.values().toArray(UnsettledCall[]::new));
        if (body != null || stored != null) {
            rows.putLedger(conversation, body, stored != null);
        }
    }
}
