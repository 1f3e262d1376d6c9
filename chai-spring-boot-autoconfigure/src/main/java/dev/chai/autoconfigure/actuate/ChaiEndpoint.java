package dev.chai.autoconfigure.actuate;

import dev.chai.agent.ActiveRuns;
import dev.chai.agent.Agent;
import dev.chai.agent.AgentSettings;
import dev.chai.provider.HttpProvider;
import dev.chai.trace.RunSummary;
import dev.chai.trace.RunTrace;
import dev.chai.trace.TraceQuery;
import dev.chai.trace.TraceRecorder;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.actuate.endpoint.Access;
import org.springframework.boot.actuate.endpoint.InvalidEndpointRequestException;
import org.springframework.boot.actuate.endpoint.OperationResponseBody;
import org.springframework.boot.actuate.endpoint.annotation.DeleteOperation;
import org.springframework.boot.actuate.endpoint.annotation.Endpoint;
import org.springframework.boot.actuate.endpoint.annotation.ReadOperation;
import org.springframework.boot.actuate.endpoint.annotation.Selector;
import org.springframework.boot.actuate.endpoint.web.WebEndpointResponse;
import org.springframework.core.Conventions;

/** Shows the agents' settings and the traces of their runs. */
@Endpoint(id = "chai", defaultAccess = Access.READ_ONLY)
public final class ChaiEndpoint {

    private final RuntimeComponents components;
    private final TraceRecorder traces;
    private final ActiveRuns runs;
    private final boolean mayCancel;

    ChaiEndpoint(RuntimeComponents components, TraceRecorder traces, ActiveRuns runs, boolean mayCancel) {
        this.components = components;
        this.traces = traces;
        this.runs = runs;
        this.mayCancel = mayCancel;
    }

    /** The agents, and the running and recent runs, newest first. Each parameter narrows the runs. */
    @ReadOperation
    @SuppressWarnings("NullAway") // NullAway does not see that the status of a TraceQuery is @Nullable.
    public Map<String, Object> overview(
            @Nullable String agent,
            RunSummary.@Nullable Status status,
            @Nullable String conversation,
            @Nullable Integer limit) {
        TraceQuery query;
        try {
            query = new TraceQuery(
                    agent, status, conversation, Objects.requireNonNullElse(limit, TraceQuery.LATEST.limit()));
        } catch (IllegalArgumentException e) {
            throw new InvalidEndpointRequestException(e.toString(), String.valueOf(e.getMessage()), e);
        }
        var agents = components.agents().stream().map(ChaiEndpoint::describe);
        var providers = components.providers().stream().map(ChaiEndpoint::describe);
        return body(object(
                "agents", agents.toList(),
                "runs", traces.list(query).stream().map(RunSummary::toMap).toList(),
                "toolExecutor", components.tools().stats(),
                "abandonedTools", abandoned(null),
                "providers", providers.toList()));
    }

    /** One run with its entries, or null if it is not kept. */
    @ReadOperation
    public @Nullable Map<String, Object> run(@Selector String runId) {
        RunTrace trace = traces.find(runId);
        if (trace == null) {
            return null;
        }
        Map<String, Object> json = trace.toMap();
        json.put("abandonedTools", abandoned(runId));
        json.put("cancellable", mayCancel && trace.summary().status() == RunSummary.Status.RUNNING);
        return body(json);
    }

    /** Cancels a run that is in progress on this instance. Actuator offers the operation only with unrestricted access. */
    @DeleteOperation
    public WebEndpointResponse<Map<String, Object>> cancel(@Selector String runId) {
        boolean cancelled = runs.cancel(runId);
        int status = cancelled ? WebEndpointResponse.STATUS_OK : WebEndpointResponse.STATUS_NOT_FOUND;
        return new WebEndpointResponse<>(body(object("runId", runId, "cancelled", cancelled)), status);
    }

    private List<Map<String, Object>> abandoned(@Nullable String runId) {
        return components.tools().abandoned().stream()
                .filter(call -> runId == null || call.runId().equals(runId))
                .map(call -> object(
                        "runId", call.runId(),
                        "tool", call.tool(),
                        "callId", call.callId(),
                        "since", call.since().toString()))
                .toList();
    }

    /** Has actuator's own mapper write the JSON, whatever the application's Jackson settings are. */
    private static Map<String, Object> body(Map<String, Object> json) {
        return OperationResponseBody.of(json);
    }

    private static Map<String, Object> describe(HttpProvider provider) {
        HttpProvider.PoolStats pool = provider.poolStats();
        return object(
                "name", provider.name(),
                "inFlight", pool.inFlight(),
                "maxConnections", pool.maxConnections(),
                "maxPending", pool.maxPending(),
                "refused", pool.refused());
    }

    private static Map<String, Object> describe(Agent agent) {
        AgentSettings settings = agent.settings();
        Map<String, Object> json = object(
                "name", settings.name(),
                "model", settings.model(),
                "fallbackModels", settings.fallbackModels(),
                "tools", settings.tools(),
                "parallelTools", settings.parallelTools());
        for (var limit : settings.limits().toMap().entrySet()) {
            String name = Conventions.attributeNameToPropertyName(limit.getKey().key());
            json.put(limit.getKey().isTimeout() ? name + "Ms" : name, limit.getValue());
        }
        var retry = object(
                "maxAttempts", settings.retry().maxAttempts(),
                "initialBackoffMs", settings.retry().initialBackoff().toMillis(),
                "maxBackoffMs", settings.retry().maxBackoff().toMillis());
        var breaker = object(
                "failures", settings.breaker().failures(),
                "openDurationMs", settings.breaker().openDuration().toMillis(),
                "states", agent.breakerStates());
        var reasoning = settings.options().reasoning();
        var options = object(
                "temperature", settings.options().temperature(),
                "topP", settings.options().topP(),
                "stop", settings.options().stop(),
                "seed", settings.options().seed(),
                "maxOutputTokens", settings.options().maxOutputTokens(),
                "reasoning", reasoning == null ? null : reasoning.name().toLowerCase(Locale.ROOT));
        json.putAll(object("retry", retry, "breaker", breaker, "options", options));
        return json;
    }

    /** A JSON object of names and values in turn, leaving out what is unset. */
    private static Map<String, Object> object(@Nullable Object... namesAndValues) {
        Map<String, Object> json = new LinkedHashMap<>();
        for (int i = 0; i < namesAndValues.length; i += 2) {
            Object value = namesAndValues[i + 1];
            if (value != null) {
                json.put(String.valueOf(namesAndValues[i]), value);
            }
        }
        return json;
    }
}
