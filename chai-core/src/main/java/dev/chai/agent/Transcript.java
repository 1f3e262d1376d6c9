package dev.chai.agent;

import dev.chai.model.Message;
import dev.chai.model.Part;
import dev.chai.model.Usage;
import dev.chai.tool.ToolOutcome;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a run has said and used. The loop and the tools write it while a timer or a cancel may read it to end the run,
 * hence the lock.
 */
final class Transcript {

    private static final String NOT_RUN = error("The run ended before this call started. It had no effect.");
    private static final String UNKNOWN =
            error("The run ended while this call was running. Its outcome is unknown: it may have had its effect.");

    private final List<Message> messages;
    private final StringBuilder partialText = new StringBuilder(0);
    private @Nullable Message latestReply;
    private Usage usage = Usage.UNKNOWN;

    /** For each call of the latest reply, what the model would be told if the run ended now. */
    private final List<Part> openResults = new ArrayList<>(0);

    Transcript(List<Message> history, Message input) {
        messages = new ArrayList<>(history);
        messages.add(input);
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

    synchronized List<Message> messages() {
        return List.copyOf(messages);
    }

    synchronized Usage usage() {
        return usage;
    }

    synchronized void addUsage(Usage more) {
        usage = usage.plus(more);
    }

    synchronized void addPartialText(String text) {
        partialText.append(text);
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
        for (Part.ToolCall call : reply.toolCalls()) {
            openResults.add(new Part.ToolResult(call.id(), call.name(), NOT_RUN, true));
        }
    }

    synchronized void callStarts(int index, Part.ToolCall call) {
        openResults.set(index, new Part.ToolResult(call.id(), call.name(), UNKNOWN, true));
    }

    synchronized void callEnded(int index, Part.ToolCall call, ToolOutcome outcome) {
        openResults.set(index, new Part.ToolResult(call.id(), call.name(), outcome.content(), outcome.isError()));
    }

    synchronized void closeCalls() {
        messages.add(new Message(Message.Role.TOOL, openResults));
        openResults.clear();
    }

    synchronized AgentError.Progress progress() {
        List<Message> valid = new ArrayList<>(messages);
        if (!openResults.isEmpty()) {
            valid.add(new Message(Message.Role.TOOL, openResults));
        }
        String text = latestReply != null ? latestReply.text() : partialText.toString();
        return new AgentError.Progress(text, usage, List.copyOf(valid));
    }

    private static String error(String message) {
        return ToolOutcome.error(ToolOutcome.Status.STOPPED, message).content();
    }
}
