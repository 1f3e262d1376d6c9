package dev.chai.tool.internal.execution;

import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.security.access.AccessDeniedException;
import org.springframework.security.authentication.AuthenticationCredentialsNotFoundException;
import org.springframework.security.core.Authentication;
import org.springframework.security.core.context.SecurityContext;
import org.springframework.security.core.context.SecurityContextImpl;
import org.springframework.web.context.request.RequestAttributesThreadLocalAccessor;
import org.springframework.web.filter.reactive.ServerWebExchangeContextFilter;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;
import reactor.util.context.Context;
import reactor.util.context.ContextView;

/**
 * The identity in a Reactor context, which Spring Security keys by class for reactive code and by class name for
 * threads. It is loaded only with Spring Security. Agents use it; applications have no need to.
 */
public final class SecurityContexts {

    private static final String THREAD_KEY = SecurityContext.class.getName();

    /** Where Spring keeps a user, or a web request with its user, session and tokens. */
    private static final List<Object> USER_KEYS = List.of(
            THREAD_KEY,
            SecurityContext.class,
            "org.springframework.security.SECURITY_CONTEXT_ATTRIBUTES",
            ServerWebExchange.class,
            ServerWebExchangeContextFilter.EXCHANGE_CONTEXT_ATTRIBUTE,
            RequestAttributesThreadLocalAccessor.KEY);

    private SecurityContexts() {}

    /** The identity in a context that has passed {@link CallerContext#withIdentity}. */
    public static @Nullable Authentication authentication(ContextView context) {
        SecurityContext found = context.getOrDefault(THREAD_KEY, null);
        return found == null ? null : found.getAuthentication();
    }

    /** The context with nothing left of its identity, and with this one if it is not null. */
    public static Context replace(Context context, @Nullable Authentication identity) {
        Context nobody = context;
        for (Object key : USER_KEYS) {
            nobody = nobody.delete(key);
        }
        return identity == null ? nobody : with(nobody, new SecurityContextImpl(identity));
    }

    static <T> Mono<T> around(ContextView captured, Mono<T> work) {
        Mono<SecurityContext> reactive = captured.getOrDefault(SecurityContext.class, null);
        if (reactive != null) {
            return reactive.singleOptional()
                    .flatMap(found -> work.contextWrite(context ->
                            found.map(caller -> with(context, caller)).orElseGet(() -> context.delete(THREAD_KEY))));
        }
        SecurityContext onThread = captured.getOrDefault(THREAD_KEY, null);
        return onThread == null ? work : work.contextWrite(context -> with(context, onThread));
    }

    /** A security context is mutable, and what a tool does to its own must reach neither caller nor sibling. */
    static ContextView copied(ContextView caller) {
        SecurityContext shared = caller.getOrDefault(THREAD_KEY, null);
        return shared == null ? caller : with(Context.of(caller), shared);
    }

    static boolean isDenial(Throwable error) {
        return error instanceof AccessDeniedException || error instanceof AuthenticationCredentialsNotFoundException;
    }

    private static Context with(Context context, SecurityContext caller) {
        SecurityContext copy = new SecurityContextImpl();
        copy.setAuthentication(caller.getAuthentication());
        return context.put(THREAD_KEY, copy).put(SecurityContext.class, Mono.just(copy));
    }
}
