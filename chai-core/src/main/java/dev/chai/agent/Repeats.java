package dev.chai.agent;

import dev.chai.conversation.internal.Checkpoint.TimedOutCall;
import dev.chai.conversation.internal.UnsettledCall;
import dev.chai.model.Part;
import dev.chai.tool.ToolExecution;
import dev.chai.tool.ToolOutcome;
import dev.chai.tool.ToolOutcome.Status;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.LinkedHashMap;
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

/**
 * The calls that a run's model may repeat, found by tool and JSON arguments: those that timed out in the run, of which
 * there are at most {@code max-tool-calls}, and those that its conversation's last turn left unsettled.
 */
final class Repeats {

    /**
     * The latest execution of such a call.
     *
     * @param elsewhere whether only the store can tell when it ends
     */
    record Earlier(String idempotencyKey, CompletableFuture<ToolOutcome> ending, boolean elsewhere) {
        Earlier(ToolExecution execution) {
            this(execution.idempotencyKey(), execution.ending(), false);
        }
    }

    private static final class Entry {
        /** Null for one from the conversation, which keeps it across a pause. */
        final Part.@Nullable ToolCall call;

        Earlier earlier;
        boolean answered;

        Entry(Part.@Nullable ToolCall call, Earlier earlier) {
            this.call = call;
            this.earlier = earlier;
        }
    }

    private static final JsonMapper JSON = JsonMapper.builder()
            .enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS)
            .build();

    private final Map<String, Entry> entries = new LinkedHashMap<>(0);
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
            entries.put(fingerprint(call), new Entry(call, execution));
        } else if (entry.earlier.elsewhere) {
            entry.earlier = execution;
        } else if (!entry.earlier.equals(execution)) {
            // Equal calls ran side by side. A repeat waits for both, and takes the result of one that had its effect.
            entry.earlier = new Earlier(
                    entry.earlier.idempotencyKey,
                    entry.earlier.ending.thenCombine(
                            execution.ending, (a, b) -> a.hadEffect() || b.status() == Status.EXPIRED ? a : b),
                    false);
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
        entries.values().removeIf(entry -> entry.answered);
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
        forgetUnsent();
        List<TimedOutCall> calls = new ArrayList<>();
        for (Entry entry : entries.values()) {
            if (entry.call != null) {
                ToolOutcome outcome = entry.earlier.ending.getNow(running);
                String result = outcome.hadEffect() ? outcome.content() : null;
                calls.add(new TimedOutCall(
                        entry.call.name(),
                        entry.call.arguments(),
                        entry.earlier.idempotencyKey,
                        result,
                        outcome.isError()));
            }
        }
        return calls;
    }

    synchronized void restore(List<TimedOutCall> calls) {
        for (TimedOutCall stored : calls) {
            Part.ToolCall call = new Part.ToolCall("", stored.tool(), stored.arguments());
            var ending = CompletableFuture.completedFuture(outcomeOf(stored.result(), stored.error()));
            entries.put(fingerprint(call), new Entry(call, new Earlier(stored.idempotencyKey(), ending, false)));
        }
    }

    /** Of equal calls, one that had its effect counts first, and then one that is running. */
    synchronized void addStored(List<UnsettledCall> calls) {
        Map<String, UnsettledCall> chosen = new HashMap<>();
        for (UnsettledCall call : calls) {
            chosen.merge(
                    call.fingerprint(),
                    call,
                    (a, b) -> a.result() == null && (b.result() != null || (b.isRunning() && !a.isRunning())) ? b : a);
        }
        chosen.forEach((fingerprint, call) -> {
            CompletableFuture<ToolOutcome> ending = call.isRunning()
                    ? new CompletableFuture<>()
                    : CompletableFuture.completedFuture(outcomeOf(call.result(), call.error()));
            entries.put(fingerprint, new Entry(null, new Earlier(call.idempotencyKey(), ending, true)));
        });
    }

    /** How the stored call with this key has ended, or null while it is running. */
    static @Nullable ToolOutcome endOf(List<UnsettledCall> calls, String idempotencyKey) {
        for (UnsettledCall call : calls) {
            if (call.idempotencyKey().equals(idempotencyKey)) {
                return call.isRunning() ? null : outcomeOf(call.result(), call.error());
            }
        }
        return outcomeOf(null, true);
    }

    /** The same for calls of one tool whose arguments are equal as JSON values. */
    static String fingerprint(Part.ToolCall call) {
        byte[] content = (call.name() + " " + canonical(call.arguments())).getBytes(StandardCharsets.UTF_8);
        try {
            return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(content));
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
    }

    private static ToolOutcome outcomeOf(@Nullable String result, boolean error) {
        Status status = result == null ? Status.STOPPED : error ? Status.NO_RESULT : Status.SUCCEEDED;
        return ToolOutcome.of(status, Objects.requireNonNullElse(result, ""));
    }

    private @Nullable Entry entryFor(Part.ToolCall call) {
        forgetUnsent();
        return entries.isEmpty() ? null : entries.get(fingerprint(call));
    }

    /** A call that turned out never to have been sent has no repeats: an equal one is a first call. */
    private void forgetUnsent() {
        entries.values()
                .removeIf(entry -> entry.earlier.ending.isDone()
                        && entry.earlier.ending.join().status() == Status.EXPIRED);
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
