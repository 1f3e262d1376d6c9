package dev.chai.agent;

import dev.chai.conversation.PendingApproval;
import dev.chai.model.Limit;
import dev.chai.model.Part;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.SortedMap;
import java.util.TreeMap;

/** The calls of a run's latest step that wait for a decision, by their index in the step. */
final class Approvals {

    private final RunState run;
    private final SortedMap<Integer, PendingApproval> waiting = new TreeMap<>();
    private List<PendingApproval> restored = List.of();

    Approvals(RunState run) {
        this.run = run;
    }

    synchronized void request(int index, Part.ToolCall call) {
        // Some providers reuse ids, and a decision that is sent twice must not approve a later call.
        String id = run.transcript.usedEarlier(call.id()) ? call.id() + "-step" + run.step : call.id();
        Instant now = run.agent.clock().instant();
        waiting.put(
                index,
                new PendingApproval(
                        run.info.runId(),
                        id,
                        call.name(),
                        call.arguments(),
                        run.info.conversationId(),
                        run.settings.context(),
                        now,
                        now.plusMillis(run.limits.get(Limit.APPROVAL_TIMEOUT))));
        run.transcript.setResult(index, Part.ToolResult.error(call, "This call needed an approval, and did not run."));
    }

    /** Takes a call off the list, and gives its index. */
    synchronized int decided(PendingApproval call) {
        int index = indexes().get(pending().indexOf(call));
        waiting.remove(index);
        return index;
    }

    synchronized void restore(List<Integer> indexes, List<PendingApproval> pending) {
        for (int i = 0; i < indexes.size(); i++) {
            waiting.put(indexes.get(i), pending.get(i));
        }
        restored = pending;
    }

    synchronized boolean isEmpty() {
        return waiting.isEmpty();
    }

    synchronized List<Integer> indexes() {
        return List.copyOf(waiting.keySet());
    }

    synchronized List<PendingApproval> pending() {
        return List.copyOf(waiting.values());
    }

    /** Those that were not already pending before this resume. */
    synchronized List<PendingApproval> newlyPending() {
        List<PendingApproval> fresh = new ArrayList<>(waiting.values());
        fresh.removeAll(restored);
        return fresh;
    }
}
