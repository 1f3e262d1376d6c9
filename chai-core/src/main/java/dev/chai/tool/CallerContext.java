package dev.chai.tool;

import io.micrometer.context.ContextSnapshot;
import io.micrometer.context.ContextSnapshotFactory;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.slf4j.MDC;
import org.springframework.security.core.context.SecurityContext;
import org.springframework.security.core.context.SecurityContextImpl;
import org.springframework.transaction.reactive.TransactionContext;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.ClassUtils;
import reactor.core.publisher.Mono;
import reactor.util.context.Context;
import reactor.util.context.ContextView;

/**
 * Carries a caller's security context, MDC and observation to its tools, as a Reactor context, and keeps its
 * transaction from following. Agents use it; applications have no need to.
 */
public final class CallerContext {

    private static final ClassLoader LOADER = CallerContext.class.getClassLoader();
    private static final boolean SECURITY =
            ClassUtils.isPresent("org.springframework.security.core.context.SecurityContext", LOADER);
    private static final boolean TRANSACTIONS =
            ClassUtils.isPresent("org.springframework.transaction.reactive.TransactionContext", LOADER);

    private static final ContextSnapshotFactory CAPTURE =
            ContextSnapshotFactory.builder().build();
    // Clearing what the caller lacks also clears, afterwards, whatever the tool itself left on the thread.
    private static final ContextSnapshotFactory RESTORE =
            ContextSnapshotFactory.builder().clearMissing(true).build();
    private static final ThreadLocal<@Nullable ToolContext> CURRENT_CALL = new ThreadLocal<>();

    interface Scope extends AutoCloseable {
        @Override
        void close();
    }

    private CallerContext() {}

    /** This thread's values, overlaid with the subscriber's. Inside a tool they include its {@link ToolContext}. */
    public static Context capture(ContextView subscriber) {
        Context context = CAPTURE.captureAll().updateContext(Context.empty());
        Map<String, String> mdc = MDC.getCopyOfContextMap();
        if (mdc != null && !mdc.isEmpty()) {
            context = context.put(MDC.class, mdc);
        }
        ToolContext call = CURRENT_CALL.get();
        if (call != null) {
            context = context.put(ToolContext.class, call);
        }
        context = context.putAll(subscriber);
        return TRANSACTIONS ? Transactions.without(context) : context;
    }

    /** Whether the caller has a transaction open, on this thread or in its Reactor context. */
    public static boolean inTransaction(ContextView subscriber) {
        return TRANSACTIONS && Transactions.open(subscriber);
    }

    /** Runs {@code work} with the caller's identity in both forms, so blocking and reactive tools alike find it. */
    public static <T> Mono<T> withIdentity(ContextView captured, Mono<T> work) {
        return SECURITY ? Security.around(captured, work) : work;
    }

    /** Runs {@code work} on this thread as the caller, and then puts back whatever the thread had. */
    public static void runAs(ContextView caller, Runnable work) {
        try (Scope ignored = open(caller, caller.getOrDefault(ToolContext.class, null))) {
            work.run();
        }
    }

    static Scope open(ContextView caller, @Nullable ToolContext call) {
        Map<String, String> previousMdc = MDC.getCopyOfContextMap();
        ToolContext previousCall = CURRENT_CALL.get();
        // The MDC goes first, because opening the observation's scope adds the tool's own span id to it.
        setMdc(caller.getOrDefault(MDC.class, null));
        ContextSnapshot.Scope values = RESTORE.setThreadLocalsFrom(SECURITY ? Security.copied(caller) : caller);
        CURRENT_CALL.set(call);
        return () -> {
            CURRENT_CALL.set(previousCall);
            values.close();
            setMdc(previousMdc);
        };
    }

    static Context forReactiveTool(ContextView caller, ToolContext call) {
        return Context.of(caller).put(ToolContext.class, call);
    }

    private static void setMdc(@Nullable Map<String, String> mdc) {
        if (mdc == null) {
            MDC.clear();
        } else {
            MDC.setContextMap(mdc);
        }
    }

    /** Loaded only with Spring Security, which keys the reactive form by class and the thread's by class name. */
    private static final class Security {

        private static final String THREAD_KEY = SecurityContext.class.getName();

        static <T> Mono<T> around(ContextView captured, Mono<T> work) {
            Mono<SecurityContext> reactive = captured.getOrDefault(SecurityContext.class, null);
            if (reactive != null) {
                return reactive.singleOptional()
                        .flatMap(found -> work.contextWrite(context -> found.map(caller -> with(context, caller))
                                .orElseGet(() -> context.delete(THREAD_KEY))));
            }
            SecurityContext onThread = captured.getOrDefault(THREAD_KEY, null);
            return onThread == null ? work : work.contextWrite(context -> with(context, onThread));
        }

        /** A security context is mutable, and what a tool does to its own must reach neither caller nor sibling. */
        static ContextView copied(ContextView caller) {
            SecurityContext shared = caller.getOrDefault(THREAD_KEY, null);
            return shared == null ? caller : with(Context.of(caller), shared);
        }

        private static Context with(Context context, SecurityContext caller) {
            SecurityContext copy = new SecurityContextImpl();
            copy.setAuthentication(caller.getAuthentication());
            return context.put(THREAD_KEY, copy).put(SecurityContext.class, Mono.just(copy));
        }
    }

    /** Loaded only with Spring's transaction support. */
    private static final class Transactions {
        static boolean open(ContextView subscriber) {
            TransactionContext reactive = subscriber.getOrDefault(TransactionContext.class, null);
            return TransactionSynchronizationManager.isActualTransactionActive()
                    || (reactive != null && reactive.isActualTransactionActive());
        }

        static Context without(Context context) {
            if (!context.hasKey(TransactionContext.class)) {
                return context;
            }
            Context rest = context;
            // The holder of the transaction stack is not a public type, so it is found by its package.
            for (Object key : context.stream().map(Map.Entry::getKey).toList()) {
                if (key instanceof Class<?> type
                        && type.getPackageName().equals(TransactionContext.class.getPackageName())) {
                    rest = rest.delete(key);
                }
            }
            return rest;
        }
    }
}
