package dev.chai.agent;

import dev.chai.conversation.internal.Checkpoint;
import dev.chai.model.Message;
import dev.chai.model.Part;
import dev.chai.model.Usage;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What a run has said and used. The loop and the tools write it while a timer or a cancel may read it to end the run,
 * hence the lock.
 */
final class Transcript {

    /** Far past any real reply. A second copy of an endless one would not fit a small heap. */
    private static final int MAX_PARTIAL_CHARS = 2_000_000;

    private final List<Message> messages;
    private final StringBuilder partialText = new StringBuilder(0);
    private @Nullable Message latestReply;
    private Usage usage = Usage.UNKNOWN;
    private boolean usageGap;

    /** For each call of the latest reply, what the model would be told if the run ended now. */
    private final List<Part.ToolResult> openResults = new ArrayList<>(0);

    /** How many of the messages are history or have been handed to the store. */
    private int stored;

    /** How many of the messages are a stored conversation's earlier turns. */
    private int window;

    /** Whether guardrails have yet to pass the input, which nobody may see until then. */
    private boolean inputUnchecked;

    /** The errors of this step's calls that timed out while they ran, and what is stored in their place. */
    private final Map<Part.ToolResult, Part.ToolResult> timedOut = new HashMap<>(0);

    Transcript(List<Message> history, Message input, boolean inputUnchecked) {
        this.inputUnchecked = inputUnchecked;
        messages = new ArrayList<>(history);
        messages.add(input);
        stored = history.size();
    }

    Transcript(Checkpoint paused) {
        messages = new ArrayList<>(paused.messages());
        openResults.addAll(paused.results());
        usage = paused.counters().usage();
        usageGap = paused.counters().usageGap();
        stored = messages.size();
        window = paused.window();
    }

    /** Refuses history that providers would refuse, with a better message than theirs. */
    static void checkPairing(List<Message> history) {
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

    /** The run's input, until the model has replied. */
    synchronized Message input() {
        return messages.get(messages.size() - 1);
    }

    /** The input as listeners may see it. */
    synchronized Message checkedInput() {
        return inputUnchecked ? new Message(Message.Role.USER, List.of()) : input();
    }

    synchronized void setInputText(String text) {
        inputUnchecked = false;
        List<Part> parts = new ArrayList<>(input().parts());
        parts.set(0, new Part.Text(text));
        messages.set(messages.size() - 1, new Message(Message.Role.USER, parts));
    }

    synchronized void putHistory(List<Message> history) {
        messages.addAll(0, history);
        stored += history.size();
        window = history.size();
    }

    /** Leaves out about the older half of a conversation's earlier turns, and says whether there were any. */
    synchronized boolean shrinkWindow() {
        if (window == 0) {
            return false;
        }
        int cut = (window + 1) / 2;
        while (cut < window && messages.get(cut).role() != Message.Role.USER) {
            cut++;
        }
        messages.subList(0, cut).clear();
        stored -= cut;
        window -= cut;
        return true;
    }

    synchronized int window() {
        return window;
    }

    synchronized List<Message> messages() {
        return List.copyOf(messages);
    }

    /** The sum of what was reported, which is too low if {@link #hasUsageGap}. */
    synchronized Usage reportedUsage() {
        return usage;
    }

    synchronized boolean hasUsageGap() {
        return usageGap;
    }

    /** A reply that reports nothing has still used tokens, which a failed attempt may not have. */
    synchronized void addUsage(Usage more, boolean ofReply) {
        usage = usage.plus(more);
        usageGap |= ofReply && more.totalTokens() == null;
    }

    synchronized void addPartialText(String text) {
        int room = MAX_PARTIAL_CHARS - partialText.length();
        partialText.append(text.length() <= room ? text : text.substring(0, room));
    }

    synchronized void clearPartialText() {
        partialText.setLength(0);
        partialText.trimToSize();
        latestReply = null;
    }

    synchronized void add(Message message) {
        messages.add(message);
    }

    synchronized void addReply(Message reply) {
        clearPartialText();
        latestReply = reply;
        messages.add(reply);
        reply.toolCalls().forEach(call -> openResults.add(Part.ToolResult.notRun(call)));
    }

    synchronized void setResult(int index, Part.ToolResult result) {
        openResults.set(index, result);
    }

    synchronized void storeAs(Part.ToolResult told, Part.ToolResult stored) {
        timedOut.put(told, stored);
    }

    synchronized Part.ToolResult asStored(Part.ToolResult told) {
        return timedOut.getOrDefault(told, told);
    }

    synchronized List<Part.ToolResult> openResults() {
        return List.copyOf(openResults);
    }

    /** Each result has been stored as it came. */
    synchronized void closeCalls() {
        messages.add(new Message(Message.Role.TOOL, List.copyOf(openResults)));
        openResults.clear();
        timedOut.clear();
        stored = messages.size();
    }

    /** Whether a reply before the latest has a call with this id. */
    synchronized boolean usedEarlier(String callId) {
        return messages.subList(0, messages.size() - 1).stream()
                .flatMap(message -> message.toolCalls().stream())
                .anyMatch(call -> call.id().equals(callId));
    }

    synchronized boolean hasUnstored() {
        return stored < messages.size();
    }

    synchronized List<Message> takeUnstored() {
        List<Message> unstored = List.copyOf(messages.subList(stored, messages.size()));
        stored = messages.size();
        return unstored;
    }

    synchronized AgentError.Progress progress() {
        List<Message> valid = new ArrayList<>(messages.subList(0, messages.size() - (inputUnchecked ? 1 : 0)));
        if (!openResults.isEmpty()) {
            valid.add(new Message(Message.Role.TOOL, List.copyOf(openResults)));
        }
        String text = latestReply != null ? latestReply.text() : partialText.toString();
        return new AgentError.Progress(text, usageGap ? Usage.UNKNOWN : usage, List.copyOf(valid));
    }
}
