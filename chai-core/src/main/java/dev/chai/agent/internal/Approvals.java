package dev.chai.agent.internal;

import dev.chai.conversation.PendingApproval;
import java.util.List;
import java.util.SortedMap;
import java.util.TreeMap;

/** The calls of a run's latest step that wait for a decision, by their index in the step. */
final class Approvals {

    private final SortedMap<Integer, PendingApproval> waiting = new TreeMap<>();
    private final List<PendingApproval> restored;

    Approvals(List<Integer> indexes, List<PendingApproval> restored) {
        this.restored = restored;
        for (int i = 0; i < indexes.size(); i++) {
            waiting.put(indexes.get(i), restored.get(i));
        }
    }

    synchronized void add(int index, PendingApproval call) {
        waiting.put(index, call);
    }

    /** Takes a call off the list, and gives its index. */
    synchronized int remove(PendingApproval call) {
        int index = indexes().get(pending().indexOf(call));
        waiting.remove(index);
        return index;
    }

    synchronized List<Integer> indexes() {
        return List.copyOf(waiting.keySet());
    }

    synchronized List<PendingApproval> pending() {
        return List.copyOf(waiting.values());
    }

    /** The calls that were not already pending before this resume. */
    List<PendingApproval> newlyPending() {
        return pending().stream().filter(call -> !restored.contains(call)).toList();
    }
}
