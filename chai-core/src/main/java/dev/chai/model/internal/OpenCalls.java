package dev.chai.model.internal;

import dev.chai.model.Message;
import dev.chai.model.Part;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.function.Function;

/** Pairs the calls of one reply with their results. Each call has exactly one, which is a placeholder until its own comes. */
public final class OpenCalls {

    public static final OpenCalls NONE = new OpenCalls(List.of());

    private final List<Part.ToolResult> results;
    private final BitSet answered = new BitSet();

    public OpenCalls(List<Part.ToolResult> placeholders) {
        results = new ArrayList<>(placeholders);
    }

    public static OpenCalls of(List<Part.ToolCall> calls, Function<Part.ToolCall, Part.ToolResult> placeholder) {
        return calls.isEmpty()
                ? NONE
                : new OpenCalls(calls.stream().map(placeholder).toList());
    }

    /** Refuses a history that providers would refuse, with a better message than theirs. */
    public static void requirePaired(List<Message> history) {
        List<String> open = List.of();
        for (int i = 0; i <= history.size(); i++) {
            List<Part> parts = i < history.size() ? history.get(i).parts() : List.of();
            List<String> answered = parts.stream()
                    .filter(Part.ToolResult.class::isInstance)
                    .map(part -> ((Part.ToolResult) part).callId())
                    .toList();
            if (!answered.equals(open) || (!open.isEmpty() && history.get(i).role() != Message.Role.TOOL)) {
                throw new IllegalArgumentException("Message " + i + " of the history must be a TOOL message with"
                        + " results for the calls " + open + " before it, in order, but has results for " + answered);
            }
            open = i < history.size()
                    ? history.get(i).toolCalls().stream().map(Part.ToolCall::id).toList()
                    : List.of();
        }
    }

    public void set(int index, Part.ToolResult result) {
        results.set(index, result);
        answered.set(index);
    }

    /** Gives the result to the first call with its id that has none yet, and says whether there was such a call. */
    public boolean answer(Part.ToolResult result) {
        for (int i = answered.nextClearBit(0); i < results.size(); i = answered.nextClearBit(i + 1)) {
            if (results.get(i).callId().equals(result.callId())) {
                set(i, result);
                return true;
            }
        }
        return false;
    }

    /** Puts the result in place of an error that its call has. */
    public void replaceError(Part.ToolResult result) {
        // List.replaceAll modifies even an empty list, and all threads share NONE.
        for (int i = 0; i < results.size(); i++) {
            if (results.get(i).error() && results.get(i).callId().equals(result.callId())) {
                results.set(i, result);
            }
        }
    }

    public List<Part.ToolResult> results() {
        return List.copyOf(results);
    }

    /** Adds the results as one message, if there are calls. */
    public void addResultsTo(List<Message> history) {
        if (!results.isEmpty()) {
            history.add(new Message(Message.Role.TOOL, List.copyOf(results)));
        }
    }
}
