package dev.chai.agent;

import dev.chai.model.FailureReason;
import dev.chai.model.Part;
import java.time.Duration;
import java.util.Locale;
import org.springframework.http.CacheControl;
import org.springframework.http.MediaType;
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

    /** Sends no tool arguments, tool results, reasoning or error text, and a heartbeat every two seconds. */
    public static final RunEventSse DEFAULT = new RunEventSse(false, Duration.ofSeconds(2));

    // ASCII survives any converter's charset, and so does a surrogate pair that is split over two deltas.
    private static final JsonMapper JSON =
            JsonMapper.builder().enable(JsonWriteFeature.ESCAPE_NON_ASCII).build();
    private static final ServerSentEvent<String> HEARTBEAT =
            ServerSentEvent.<String>builder().comment("heartbeat").build();
    private static final ServerSentEvent<String> END =
            ServerSentEvent.<String>builder().comment("end").build();

    private final boolean includeContent;
    private final Duration heartbeat;

    private RunEventSse(boolean includeContent, Duration heartbeat) {
        this.includeContent = includeContent;
        this.heartbeat = heartbeat;
    }

    /** A copy that also sends tool arguments, tool results, reasoning and error text, for clients that may see them. */
    public RunEventSse includeContent() {
        return new RunEventSse(true, heartbeat);
    }

    /** A copy with another heartbeat. A servlet container notices a client's disconnect only when it writes. */
    public RunEventSse heartbeat(Duration interval) {
        if (interval.isZero() || interval.isNegative()) {
            throw new IllegalArgumentException("The heartbeat interval must be positive, but is " + interval);
        }
        return new RunEventSse(includeContent, interval);
    }

    /** A response that ends normally after the terminal event, also that of a failure. A disconnect cancels the run. */
    public ResponseEntity<Flux<ServerSentEvent<String>>> response(Flux<RunEvent> events) {
        // Without a type of its own, WebFlux answers "Accept: application/json" with an array. nginx buffers unless
        // told.
        return ResponseEntity.ok()
                .contentType(MediaType.TEXT_EVENT_STREAM)
                .cacheControl(CacheControl.noStore())
                .header("X-Accel-Buffering", "no")
                .body(encode(events));
    }

    private Flux<ServerSentEvent<String>> encode(Flux<RunEvent> events) {
        return events.takeUntil(RunEvent.Terminal.class::isInstance)
                .filter(event -> includeContent || !(event instanceof RunEvent.ReasoningDelta))
                .map(event -> ServerSentEvent.builder(JSON.writeValueAsString(json(event)))
                        .event(event.type())
                        .build())
                .concatWithValues(END)
                .mergeWith(Flux.interval(heartbeat).onBackpressureDrop().map(tick -> HEARTBEAT))
                .takeWhile(event -> !event.equals(END));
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
