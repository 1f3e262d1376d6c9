package dev.chai.agent.internal;

import java.util.function.Consumer;
import org.reactivestreams.Subscription;
import reactor.core.CoreSubscriber;
import reactor.core.publisher.Flux;
import reactor.core.publisher.FluxOperator;
import reactor.core.publisher.Mono;
import reactor.core.publisher.MonoOperator;
import reactor.util.context.Context;

/**
 * Reactor throws an {@code OutOfMemoryError} or a {@code LinkageError} back at whoever signalled, in place of passing
 * it on, which would leave the run to its timeout. These operators catch what the steps after them throw.
 */
final class FatalErrors {

    private FatalErrors() {}

    static <T> Flux<T> after(Flux<T> source, Consumer<Throwable> handler) {
        return new FluxOperator<T, T>(source) {
            @Override
            public void subscribe(CoreSubscriber<? super T> actual) {
                this.source.subscribe(new Catcher<>(actual, handler));
            }
        };
    }

    static <T> Mono<T> after(Mono<T> source, Consumer<Throwable> handler) {
        return new MonoOperator<T, T>(source) {
            @Override
            public void subscribe(CoreSubscriber<? super T> actual) {
                this.source.subscribe(new Catcher<>(actual, handler));
            }
        };
    }

    private record Catcher<T>(CoreSubscriber<? super T> actual, Consumer<Throwable> handler)
            implements CoreSubscriber<T> {

        @Override
        public Context currentContext() {
            return actual.currentContext();
        }

        /** The subscription is wrapped so that no operator fuses past this one. */
        @Override
        public void onSubscribe(Subscription subscription) {
            actual.onSubscribe(new Subscription() {
                @Override
                public void request(long count) {
                    subscription.request(count);
                }

                @Override
                public void cancel() {
                    subscription.cancel();
                }
            });
        }

        @Override
        public void onNext(T value) {
            try {
                actual.onNext(value);
            } catch (Error e) {
                handler.accept(e);
            }
        }

        @Override
        public void onError(Throwable error) {
            try {
                actual.onError(error);
            } catch (Error e) {
                handler.accept(e);
            }
        }

        @Override
        public void onComplete() {
            try {
                actual.onComplete();
            } catch (Error e) {
                handler.accept(e);
            }
        }
    }
}
