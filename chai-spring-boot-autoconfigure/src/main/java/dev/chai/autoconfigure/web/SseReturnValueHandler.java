package dev.chai.autoconfigure.web;

import static java.util.Objects.requireNonNull;

import dev.chai.agent.SseBody;
import io.micrometer.context.ContextSnapshot;
import io.micrometer.context.ContextSnapshotFactory;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import org.jspecify.annotations.Nullable;
import org.springframework.core.MethodParameter;
import org.springframework.http.ResponseEntity;
import org.springframework.http.server.ServletServerHttpResponse;
import org.springframework.web.context.request.NativeWebRequest;
import org.springframework.web.context.request.async.DeferredResult;
import org.springframework.web.context.request.async.WebAsyncUtils;
import org.springframework.web.filter.ShallowEtagHeaderFilter;
import org.springframework.web.method.support.AsyncHandlerMethodReturnValueHandler;
import org.springframework.web.method.support.ModelAndViewContainer;

/**
 * Takes the responses whose body is an {@link SseBody}, which MVC would write with blocking calls on the application's
 * task executor. MVC asks an async handler before its own handlers, and only for the values that it claims.
 */
final class SseReturnValueHandler implements AsyncHandlerMethodReturnValueHandler {

    private static final long NO_TIMEOUT = -1;

    private final ContextSnapshotFactory snapshots =
            ContextSnapshotFactory.builder().build();

    @Override
    public boolean isAsyncReturnValue(@Nullable Object value, MethodParameter type) {
        return value instanceof ResponseEntity<?> entity && entity.getBody() instanceof SseBody;
    }

    /** Every other {@code ResponseEntity} goes to one of MVC's handlers, which come first. */
    @Override
    public boolean supportsReturnType(MethodParameter type) {
        return ResponseEntity.class.isAssignableFrom(type.getParameterType());
    }

    @Override
    public void handleReturnValue(
            @Nullable Object value, MethodParameter type, ModelAndViewContainer container, NativeWebRequest request)
            throws Exception {
        ResponseEntity<?> entity = (ResponseEntity<?>) requireNonNull(value);
        SseBody body = (SseBody) requireNonNull(entity.getBody());
        HttpServletResponse response = requireNonNull(request.getNativeResponse(HttpServletResponse.class));
        ShallowEtagHeaderFilter.disableContentCaching(
                requireNonNull(request.getNativeRequest(HttpServletRequest.class)));

        ServletServerHttpResponse message = new ServletServerHttpResponse(response);
        message.setStatusCode(entity.getStatusCode());
        message.getHeaders().putAll(entity.getHeaders());
        // getBody passes the headers on, but commits nothing: an error before the first event can still set the status.
        message.getBody();

        DeferredResult<Void> end = new DeferredResult<>(NO_TIMEOUT);
        SseWriter writer = new SseWriter(response, end);
        container.setRequestHandled(true);
        WebAsyncUtils.getAsyncManager(request).startDeferredResultProcessing(end, container);
        writer.listen();

        // MVC captures the context for any Flux, so that a run on another thread keeps its caller's identity.
        ContextSnapshot caller = snapshots.captureAll();
        body.contextWrite(caller::updateContext).subscribe(writer);
    }
}
