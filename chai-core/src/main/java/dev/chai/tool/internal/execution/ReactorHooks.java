package dev.chai.tool.internal.execution;

import java.util.concurrent.atomic.AtomicInteger;
import org.reactivestreams.Publisher;
import org.reactivestreams.Subscription;
import reactor.core.CoreSubscriber;
import reactor.core.publisher.Flux;
import reactor.core.publisher.FluxOperator;
import reactor.core.publisher.Hooks;
import reactor.core.publisher.Mono;
import reactor.core.publisher.MonoOperator;
import reactor.core.scheduler.Schedulers;
import reactor.util.context.Context;

/**
 * Carries a call's {@link CallGuard} past the {@code subscribeOn} and {@code publishOn} of its own Reactor chain. A cancel interrupts such a thread,
 * and without the guard Spring would commit whatever had been written by then.
 */
final class ReactorHooks {

    /** The calls whose {@code Mono} has yet to end. While there is none, the application's operators are left alone. */
    static final AtomicInteger MONO_CALLS = new AtomicInteger();

    /** Set while a {@code subscribeOn} of the call schedules its task. No other task may be taken for the call's. */
    private static final ThreadLocal<CallGuard> NEXT_TASK = new ThreadLocal<>();

    private static final ClassValue<Boolean> CHANGES_THREAD = new ClassValue<>() {
        @Override
        protected Boolean computeValue(Class<?> operator) {
            return operator.getName().matches("reactor\\.core\\.publisher\\.(Mono|Flux)(SubscribeOn|PublishOn)\\w*");
        }
    };

    private ReactorHooks() {}

    static void install() {
        Hooks.onEachOperator(CallGuard.KEY, operator -> {
            boolean inUse = MONO_CALLS.get() > 0 || CallGuard.current() != null;
            return inUse && CHANGES_THREAD.get(operator.getClass()) ? guarded(operator) : operator;
        });
        Schedulers.onScheduleHook(CallGuard.KEY, task -> {
            CallGuard guard = NEXT_TASK.get();
            if (guard == null) {
                return task;
            }
            NEXT_TASK.remove();
            return () -> guard.runForCall(task);
        });
    }

    private static Publisher<Object> guarded(Publisher<Object> operator) {
        if (operator instanceof Mono<Object> mono) {
            return new MonoOperator<Object, Object>(mono) {
                @Override
                public void subscribe(CoreSubscriber<Object> actual) {
                    subscribeForCall(source, actual);
                }
            };
        }
        return new FluxOperator<Object, Object>((Flux<Object>) operator) {
            @Override
            public void subscribe(CoreSubscriber<Object> actual) {
                subscribeForCall(source, actual);
            }
        };
    }

    private static void subscribeForCall(Publisher<?> source, CoreSubscriber<Object> actual) {
        // A Mono that a blocking tool subscribes to has no context of Chai's. A Flux there may outlive the call.
        CallGuard guard = actual.currentContext()
                .getOrDefault(CallGuard.KEY, source instanceof Mono ? CallGuard.current() : null);
        if (guard == null) {
            source.subscribe(actual);
            return;
        }
        if (source.getClass().getName().contains("SubscribeOn")) {
            NEXT_TASK.set(guard);
        }
        try {
            source.subscribe(new ForCall(actual, guard));
        } finally {
            NEXT_TASK.remove();
        }
    }

    private record ForCall(CoreSubscriber<Object> actual, CallGuard guard) implements CoreSubscriber<Object> {

        @Override
        public Context currentContext() {
            return actual.currentContext();
        }

        @Override
        public void onSubscribe(Subscription subscription) {
            actual.onSubscribe(subscription);
        }

        @Override
        public void onNext(Object value) {
            guard.runForCall(() -> actual.onNext(value));
        }

        @Override
        public void onError(Throwable error) {
            guard.runForCall(() -> actual.onError(error));
        }

        @Override
        public void onComplete() {
            guard.runForCall(actual::onComplete);
        }
    }
}
