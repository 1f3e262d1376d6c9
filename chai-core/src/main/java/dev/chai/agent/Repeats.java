package dev.chai.agent;

import dev.chai.conversation.Checkpoint.TimedOutCall;
import dev.chai.model.Part;
import dev.chai.tool.ToolExecution;
import dev.chai.tool.ToolOutcome;
import dev.chai.tool.ToolOutcome.Status;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.DeserializationFeature;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** A run's timed-out calls, of which there are at most {@code max-tool-calls}, found by tool and JSON arguments. */
final class Repeats {

    /** The latest execution of a call that timed out. */
    record Earlier(String idempotencyKey, CompletableFuture<ToolOutcome> ending) {
        Earlier(ToolExecution execution) {
            this(execution.idempotencyKey(), execution.ending());
        }
    }

    private static final class Entry {
        final String tool;
        final String arguments;
        Earlier earlier;
        boolean answered;

        Entry(String tool, String arguments, Earlier earlier) {
            this.tool = tool;
            this.arguments = arguments;
            this.earlier = earlier;
        }
    }

    private static final JsonMapper JSON = JsonMapper.builder()
            .enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS)
            .build();

    private final List<Entry> entries = new ArrayList<>(0);
    private final Map<String, Integer> timesAsked = new HashMap<>(0);

    /** The same for the first, second and later equal calls of any run with this prefix. */
    synchronized String keyByContent(String prefix, Part.ToolCall call) {
        String content = prefix + " " + call.name() + " " + canonical(call.arguments());
        String id =
                UUID.nameUUIDFromBytes(content.getBytes(StandardCharsets.UTF_8)).toString();
        return id + "-" + timesAsked.merge(id, 1, Integer::sum);
    }

    synchronized @Nullable Earlier find(Part.ToolCall call) {
        Entry entry = entryFor(call);
        return entry == null ? null : entry.earlier;
    }

    synchronized void timedOut(Part.ToolCall call, ToolExecution running) {
        Earlier execution = new Earlier(running);
        Entry entry = entryFor(call);
        if (entry == null) {
            entries.add(new Entry(call.name(), canonical(call.arguments()), execution));
        } else if (!entry.earlier.equals(execution)) {
            // Equal calls ran side by side. A repeat waits for both, and takes the result of one that had its effect.
            entry.earlier = new Earlier(
                    entry.earlier.idempotencyKey,
                    entry.earlier.ending.thenCombine(execution.ending, (a, b) -> a.hadEffect() ? a : b));
        }
    }

    /** A repeat has run, in time. Its siblings share its result, and after this step an equal call is a new one. */
    synchronized void answered(Part.ToolCall call, ToolExecution repeat) {
        Entry entry = entryFor(call);
        if (entry != null && entry.earlier.equals(new Earlier(repeat))) {
            entry.answered = true;
        }
    }

    synchronized void endStep() {
        entries.removeIf(entry -> entry.answered);
    }

    synchronized boolean replace(Part.ToolCall call, Earlier expected, ToolExecution next) {
        Entry entry = entryFor(call);
        if (entry == null || !entry.earlier.equals(expected)) {
            return false;
        }
        entry.earlier = new Earlier(next);
        return true;
    }

    /** Work that is still running cannot be watched from another instance, so a repeat of it is never run. */
    synchronized List<TimedOutCall> snapshot() {
        ToolOutcome running = ToolOutcome.error(
                Status.NO_RESULT,
                "The same call timed out earlier, and was still running when the run paused. It may have had its"
                        + " effect, so it is not run again.");
        List<TimedOutCall> calls = new ArrayList<>();
        for (Entry entry : entries) {
            ToolOutcome outcome = entry.earlier.ending.getNow(running);
            String result = outcome.hadEffect() ? outcome.content() : null;
            calls.add(new TimedOutCall(
                    entry.tool, entry.arguments, entry.earlier.idempotencyKey, result, outcome.isError()));
        }
        return calls;
    }

    synchronized void restore(List<TimedOutCall> calls) {
        for (TimedOutCall call : calls) {
            Status status = call.result() == null ? Status.STOPPED : call.error() ? Status.NO_RESULT : Status.SUCCEEDED;
            ToolOutcome outcome = ToolOutcome.of(status, Objects.requireNonNullElse(call.result(), ""));
            Earlier earlier = new Earlier(call.idempotencyKey(), CompletableFuture.completedFuture(outcome));
            entries.add(new Entry(call.tool(), canonical(call.arguments()), earlier));
        }
    }

    private @Nullable Entry entryFor(Part.ToolCall call) {
        String arguments = null;
        for (Entry entry : entries) {
            if (entry.tool.equals(call.name())) {
                arguments = arguments == null ? canonical(call.arguments()) : arguments;
                if (entry.arguments.equals(arguments)) {
                    return entry;
                }
            }
        }
        return null;
    }

    /** One text for each JSON value, whatever its spacing, order of fields and spelling of numbers. */
    private static String canonical(String arguments) {
        try {
            return JSON.writeValueAsString(canonical(JSON.readTree(arguments)));
        } catch (JacksonException | NumberFormatException | ArithmeticException e) {
            return arguments;
        }
    }

    private static Object canonical(JsonNode value) {
        if (value.isObject()) {
            Map<String, Object> sorted = new TreeMap<>();
            value.forEachEntry((name, field) -> sorted.put(name, canonical(field)));
            return sorted;
        }
        if (value.isArray()) {
            return value.valueStream().map(Repeats::canonical).toList();
        }
        return value.isNumber() ? value.decimalValue().stripTrailingZeros() : value;
    }
}
