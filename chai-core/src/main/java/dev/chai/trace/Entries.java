package dev.chai.trace;

import dev.chai.agent.AgentError;
import dev.chai.agent.RunEvent;
import dev.chai.conversation.DecidedApproval;
import dev.chai.conversation.PendingApproval;
import dev.chai.model.Limit;
import dev.chai.model.Limits;
import dev.chai.model.ModelException;
import dev.chai.model.Part;
import dev.chai.tool.ToolOutcome;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ConcurrentLruCache;

/** Writes events as trace entries. This is the one place that decides what counts as content. */
final class Entries {

    private static final int MAX_CONTENT_CHARS = 16_384;
    private static final int MAX_LABEL_CHARS = 128;

    private final boolean includeContent;
    private final ConcurrentLruCache<Limits, Fields> limits = new ConcurrentLruCache<>(64, Entries::describe);

    Entries(boolean includeContent) {
        this.includeContent = includeContent;
    }

    Fields of(RunEvent event, Duration at) {
        Fields entry = new Fields().with("type", event.type()).with("atMs", millis(at));
        if (event instanceof RunEvent.RunStarted e) {
            entry.with("limits", limits.get(e.limits()));
            content(entry, "input", includeContent ? e.input().text() : null);
        } else if (event instanceof RunEvent.ModelStarted e) {
            entry.with("step", e.step()).with("model", e.model());
        } else if (event instanceof RunEvent.ModelCompleted e) {
            entry.with("step", e.step())
                    .with("model", e.model())
                    .with("finishReason", label(e.finishReason()))
                    .with("requestId", label(e.requestId()))
                    .with("firstTokenMs", millis(e.timeToFirstToken()))
                    .with("usage", Fields.of(e.usage()));
            adjustments(entry, e.adjustments());
            content(entry, "text", includeContent ? e.reply().text() : null);
        } else if (event instanceof RunEvent.ToolStarted e) {
            call(entry, e.step(), e.call())
                    .with("timeoutMs", e.timeout().toMillis())
                    .with("childRunId", e.childRunId());
            content(entry, "arguments", e.call().arguments());
        } else if (event instanceof RunEvent.ToolTimedOut e) {
            outcome(call(entry, e.step(), e.call()), e.outcome());
            limit(entry, new Limit.Value(Limit.TOOL_TIMEOUT, e.timeout().toMillis()));
        } else if (event instanceof RunEvent.ToolCompleted e) {
            outcome(call(entry, e.step(), e.call()), e.outcome());
        } else if (event instanceof RunEvent.ToolFailed e) {
            outcome(call(entry, e.step(), e.call()), e.outcome());
        } else if (event instanceof RunEvent.ToolFinishedLate e) {
            outcome(call(entry, e.step(), e.call()), e.outcome());
        } else if (event instanceof RunEvent.ModelRetried e) {
            entry.with("step", e.step()).with("model", e.model()).with("attempt", e.attempt());
            failure(entry.with("backoffMs", e.backoff().toMillis()), e.failure());
        } else if (event instanceof RunEvent.ModelFailed e) {
            failure(entry.with("step", e.step()).with("model", e.model()), e.failure());
            adjustments(entry, e.adjustments());
        } else if (event instanceof RunEvent.ModelFallback e) {
            entry.with("step", e.step()).with("from", e.from()).with("to", e.to());
        } else if (event instanceof RunEvent.GuardrailChecked e) {
            String verdict =
                    e.verdict() == null ? "fail" : e.verdict().getClass().getSimpleName();
            entry.with("guardrail", e.guardrail())
                    .with("stage", e.stage().name().toLowerCase(Locale.ROOT))
                    .with("verdict", verdict.toLowerCase(Locale.ROOT));
            outcome(entry, e.check());
        } else if (event instanceof RunEvent.ApprovalRequested e) {
            PendingApproval call = e.approval();
            entry.with("step", e.step())
                    .with("tool", call.tool())
                    .with("callId", label(call.callId()))
                    .with("expiresAt", call.expiresAt().toString());
            content(entry, "arguments", call.arguments());
        } else if (event instanceof RunEvent.RunResumed e) {
            entry.with("decisions", e.decisions().stream().map(this::decision).toList());
        } else if (event instanceof RunEvent.RunCompleted e) {
            content(entry, "text", e.result().text());
        } else if (event instanceof RunEvent.RunFailed e) {
            failure(entry, e.error());
        } else if (event instanceof RunEvent.RunCancelled e) {
            // Chai's own words on who cancelled, which quote nothing.
            entry.with("reason", e.error().reason().name())
                    .with("message", e.error().getMessage());
        }
        return entry;
    }

    private Fields decision(DecidedApproval decision) {
        Fields fields = new Fields()
                .with("callId", label(decision.call().callId()))
                .with("approved", decision.approved())
                .with("approver", decision.approver());
        content(fields, "reason", decision.reason());
        return fields;
    }

    /** Most runs have their agent's limits, so they can share one object. */
    private static Fields describe(Limits limits) {
        Fields fields = new Fields();
        for (Limit limit : Limit.values()) {
            fields.with(limit.key(), limits.get(limit) == 0 ? null : limits.get(limit));
        }
        return fields;
    }

    /** They are about settings, so they are not content. */
    private static void adjustments(Fields entry, List<String> sentences) {
        entry.with("adjustments", sentences.isEmpty() ? null : sentences);
    }

    private static Fields call(Fields entry, int step, Part.ToolCall call) {
        return entry.with("step", step).with("tool", label(call.name())).with("callId", label(call.id()));
    }

    private void outcome(Fields entry, ToolOutcome outcome) {
        entry.with("queueMs", millis(outcome.queueTime())).with("runMs", millis(outcome.runTime()));
        if (outcome.isError()) {
            entry.with("outcome", outcome.status().name().toLowerCase(Locale.ROOT));
        }
        if (!outcome.stack().isEmpty()) {
            entry.with("stack", outcome.stack().stream().map(Object::toString).toList());
        }
        if (outcome.cause() != null) {
            entry.with("errorType", outcome.cause().getClass().getName());
            content(entry, "message", outcome.cause().getMessage());
        }
        content(entry, "result", outcome.content());
    }

    private void failure(Fields entry, AgentError error) {
        if (error.getCause() instanceof ModelException failure) {
            failure(entry, failure);
            return;
        }
        entry.with("reason", error.reason().name()).with("errorType", typeOf(error));
        limit(entry, error.limit());
        content(entry, "message", error.getMessage());
    }

    private void failure(Fields entry, ModelException failure) {
        ModelException.Details details = failure.details();
        entry.with("reason", failure.reason().name())
                .with("errorType", typeOf(failure))
                .with("status", details.status())
                .with("code", label(details.code()))
                .with("requestId", label(details.requestId()))
                .with(
                        "retryAfterMs",
                        details.retryAfter() == null
                                ? null
                                : details.retryAfter().toMillis())
                .with("usage", Fields.of(details.usage()));
        limit(entry, failure.limit());
        content(entry, "message", failure.getMessage());
    }

    private static String typeOf(Throwable error) {
        return (error.getCause() == null ? error : error.getCause()).getClass().getName();
    }

    private static void limit(Fields entry, Limit.@Nullable Value limit) {
        if (limit != null) {
            entry.with("limit", limit.limit().key()).with("limitValue", limit.amount());
        }
    }

    private void content(Fields entry, String name, @Nullable String text) {
        if (includeContent && text != null && !text.isEmpty()) {
            entry.with(name, clip(text, MAX_CONTENT_CHARS));
        }
    }

    /** A short value that a model or a provider chose, so of any length in truth. */
    private static @Nullable String label(@Nullable String text) {
        return text == null ? null : clip(text, MAX_LABEL_CHARS);
    }

    private static String clip(String text, int max) {
        if (text.length() <= max) {
            return text;
        }
        int end = Character.isHighSurrogate(text.charAt(max - 1)) ? max - 1 : max;
        return text.substring(0, end) + "… [" + (text.length() - end) + " more characters]";
    }

    private static @Nullable Double millis(@Nullable Duration time) {
        return time == null ? null : Math.round(time.toNanos() / 1e5) / 10.0;
    }
}
