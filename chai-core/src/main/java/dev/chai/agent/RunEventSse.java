package dev.chai.agent;

import dev.chai.model.FailureReason;
import dev.chai.model.Part;
import java.time.Duration;
import java.util.Locale;
import org.springframework.http.ResponseEntity;
import org.springframework.http.codec.ServerSentEvent;
import reactor.core.publisher.Flux;
import tools.jackson.core.json.JsonWriteFeature;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/**
 * Turns a run's events into server-sent events, for an MVC or WebFlux controller to return:
 *
 * <pre>{@code return RunEventSse.DEFAULT.response(agent.stream(text));}</pre>
 *
 * Each is named by its {@link RunEvent#type() type} and holds one JSON object. Instances are immutable.
 */
public final class RunEventSse {

    /**
     * Sends no tool arguments, tool results, reasoning or error text. It sends a heartbeat every two seconds, and gives
     * up on a client that reads nothing for a minute.
     */
    public static final RunEventSse DEFAULT = new RunEventSse(false, Duration.ofSeconds(2), Duration.ofMinutes(1));

    // ASCII survives any converter's charset, and so does a surrogate pair that is split over two deltas.
    private static final JsonMapper JSON =
            JsonMapper.builder().enable(JsonWriteFeature.ESCAPE_NON_ASCII).build();

    private final boolean includeContent;
    private final Duration heartbeat;
    private final Duration stallTimeout;

    private RunEventSse(boolean includeContent, Duration heartbeat, Duration stallTimeout) {
        this.includeContent = includeContent;
        this.heartbeat = heartbeat;
        this.stallTimeout = stallTimeout;
    }

    /** A copy that also sends tool arguments, tool results, reasoning and error text, for clients that may see them. */
    public RunEventSse includeContent() {
        return new RunEventSse(true, heartbeat, stallTimeout);
    }

    /** A copy with another heartbeat. A servlet container notices a client's disconnect only when it writes. */
    public RunEventSse heartbeat(Duration interval) {
        return new RunEventSse(includeContent, positive("heartbeat interval", interval), stallTimeout);
    }

    /** A copy that cancels the run once its client has read nothing for this long. Each heartbeat checks it. */
    public RunEventSse stallTimeout(Duration timeout) {
        return new RunEventSse(includeContent, heartbeat, positive("stall timeout", timeout));
    }

    /** A response that ends normally after the terminal event, also that of a failure. A disconnect cancels the run. */
    public ResponseEntity<Flux<ServerSentEvent<String>>> response(Flux<RunEvent> events) {
        return SseBody.response(encode(events), heartbeat, stallTimeout);
    }

    private static Duration positive(String name, Duration value) {
        if (value.isZero() || value.isNegative()) {
            throw new IllegalArgumentException("The " + name + " must be positive, but is " + value);
        }
        return value;
    }

    private Flux<ServerSentEvent<String>> encode(Flux<RunEvent> events) {
        return events.takeUntil(RunEvent.Terminal.class::isInstance)
                .filter(event -> includeContent || !(event instanceof RunEvent.ReasoningDelta))
                .map(event -> ServerSentEvent.builder(JSON.writeValueAsString(json(event)))
                        .event(event.type())
                        .build());
    }

    private ObjectNode json(RunEvent event) {
        ObjectNode json = JSON.createObjectNode().put("type", event.type()).put("runId", event.runId());
        if (event instanceof RunEvent.TextDelta e) {
            json.put("step", e.step()).put("text", e.text());
        } else if (event instanceof RunEvent.ReasoningDelta e) {
            json.put("step", e.step()).put("text", e.text());
        } else if (event instanceof RunEvent.ModelStarted e) {
            json.put("step", e.step());
        } else if (event instanceof RunEvent.ModelCompleted e) {
            json.put("step", e.step());
        } else if (event instanceof RunEvent.ModelFallback e) {
            json.put("step", e.step());
        } else if (event instanceof RunEvent.ModelRetried e) {
            json.put("step", e.step()).put("backoffMs", e.backoff().toMillis());
            failure(json, e.failure().reason(), e.failure());
        } else if (event instanceof RunEvent.ModelFailed e) {
            failure(json.put("step", e.step()), e.failure().reason(), e.failure());
        } else if (event instanceof RunEvent.ToolStarted e) {
            content(call(json, e.step(), e.call()), "arguments", e.call().arguments());
        } else if (event instanceof RunEvent.ToolEnded e) {
            call(json, e.step(), e.call())
                    .put("outcome", e.outcome().status().name().toLowerCase(Locale.ROOT));
            content(json, "result", e.outcome().content());
        } else if (event instanceof RunEvent.RunCompleted e) {
            json.put("text", e.result().text());
        } else if (event instanceof RunEvent.ApprovalRequested e) {
            json.put("step", e.step())
                    .put("tool", e.approval().tool())
                    .put("callId", e.approval().callId());
            content(
                    json.put("expiresAt", e.approval().expiresAt().toString()),
                    "arguments",
                    e.approval().arguments());
        } else if (event instanceof RunEvent.Aborted e) {
            failure(json, e.error().reason(), e.error());
        }
        return json;
    }

    private static ObjectNode call(ObjectNode json, int step, Part.ToolCall call) {
        return json.put("step", step).put("tool", call.name()).put("callId", call.id());
    }

    private void failure(ObjectNode json, FailureReason reason, Exception error) {
        content(json.put("reason", reason.name()), "message", String.valueOf(error.getMessage()));
    }

    private void content(ObjectNode json, String name, String text) {
        if (includeContent) {
            json.put(name, text);
        }
    }
}
