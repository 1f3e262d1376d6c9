package dev.chai.sample;

import dev.chai.trace.RunTrace;
import dev.chai.trace.TraceRecorder;
import java.security.Principal;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.actuate.endpoint.OperationResponseBody;
import org.springframework.core.MethodParameter;
import org.springframework.http.MediaType;
import org.springframework.http.converter.HttpMessageConverter;
import org.springframework.http.server.ServerHttpRequest;
import org.springframework.http.server.ServerHttpResponse;
import org.springframework.web.bind.annotation.ControllerAdvice;
import org.springframework.web.servlet.mvc.method.annotation.ResponseBodyAdvice;

/**
 * Lets visitors see the guests' traces and their own, and no others. The sample needs this because it opens the viewer
 * to everyone; an application that keeps actuator for its operators does not.
 */
@ControllerAdvice
class OwnTraces implements ResponseBodyAdvice<Object> {

    private final TraceRecorder traces;

    OwnTraces(TraceRecorder traces) {
        this.traces = traces;
    }

    /** An unknown run passes, for the endpoint to answer 404. */
    boolean mayOpen(String runId, @Nullable Principal user) {
        return traces.find(runId) == null || mayRead(runId, user);
    }

    private boolean mayRead(String runId, @Nullable Principal user) {
        RunTrace trace = traces.find(runId);
        return trace != null
                && (trace.summary().agent().equals(GuestController.GUEST)
                        || (user != null
                                && user.getName().equals(trace.summary().conversationId())));
    }

    @Override
    public boolean supports(MethodParameter returnType, Class<? extends HttpMessageConverter<?>> converter) {
        return true;
    }

    /** Takes other people's runs out of the lists of {@code /actuator/chai}. */
    @Override
    public @Nullable Object beforeBodyWrite(
            @Nullable Object body,
            MethodParameter returnType,
            MediaType contentType,
            Class<? extends HttpMessageConverter<?>> converter,
            ServerHttpRequest request,
            ServerHttpResponse response) {
        if (!(body instanceof OperationResponseBody && body instanceof Map<?, ?> all && all.containsKey("runs"))) {
            return body;
        }
        Map<Object, Object> own = new LinkedHashMap<>(all);
        for (String list : List.of("runs", "abandonedTools")) {
            own.computeIfPresent(
                    list,
                    (name, rows) -> ((List<?>) rows)
                            .stream()
                                    .filter(row -> mayRead(
                                            String.valueOf(((Map<?, ?>) row).get("runId")), request.getPrincipal()))
                                    .toList());
        }
        return OperationResponseBody.of(own);
    }
}
