package dev.chai.resilience;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static reactor.core.publisher.FluxSink.OverflowStrategy.IGNORE;

import dev.chai.model.Limit;
import dev.chai.model.Limits;
import dev.chai.model.ModelEvent;
import dev.chai.model.ModelException;
import java.time.Duration;
import java.util.function.Consumer;
import java.util.function.Supplier;
import reactor.core.Disposable;
import reactor.core.Disposables;
import reactor.core.publisher.Flux;
import reactor.core.publisher.FluxSink;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Scheduler;
import reactor.util.context.Context;

/**
 * The timers of a model call. Each puts Reactor's cancelling {@code timeout} on the call's completion instead of on its
 * events, so a dripping stream cannot push the deadline back and a delta costs no timer. They keep no buffer, so
 * the subscriber must take events as they come, as an agent does.
 */
final class Timers {

    private final Scheduler scheduler;

    Timers(Scheduler scheduler) {
        this.scheduler = scheduler;
    }

    Flux<ModelEvent> untilTimeout(Flux<ModelEvent> call, Limit.Value timeout) {
        return Flux.create(
                sink -> relay(
                        call,
                        sink,
                        sink::next,
                        Mono.delay(Duration.ofMillis(timeout.amount()), scheduler),
                        () -> timeout),
                IGNORE);
    }

    /** Applies the first-token and idle timers, where they are set. */
    Flux<ModelEvent> untilSilent(Flux<ModelEvent> attempt, Limits limits) {
        if (limits.get(Limit.FIRST_TOKEN_TIMEOUT) == 0 && limits.get(Limit.IDLE_TIMEOUT) == 0) {
            return attempt;
        }
        return Flux.create(
                sink -> {
                    Silence silence = new Silence(limits, sink);
                    relay(attempt, sink, silence, silence.alarm(), () -> silence.checked);
                },
                IGNORE);
    }

    private static void relay(
            Flux<ModelEvent> call,
            FluxSink<ModelEvent> sink,
            Consumer<ModelEvent> onEvent,
            Mono<?> alarm,
            Supplier<Limit.Value> fired) {
        // A failure travels as a value, because Reactor logs an error that loses the race against the timer.
        Mono<Throwable> failure = call.doOnNext(onEvent)
                .then(Mono.<Throwable>empty())
                .onErrorResume(Mono::just)
                .timeout(alarm, Mono.fromSupplier(() -> ModelException.timedOut(fired.get())));
        Disposable.Swap subscription = Disposables.swap();
        sink.onCancel(subscription);
        if (!subscription.isDisposed()) {
            subscription.update(
                    failure.subscribe(sink::error, sink::error, sink::complete, Context.of(sink.contextView())));
        }
    }

    /** Notes when content last came, and wakes only when the silence could have grown too long. */
    private final class Silence implements Consumer<ModelEvent> {

        private final Limit.Value idle;
        private final FluxSink<ModelEvent> sink;
        private volatile Limit.Value watching;
        private volatile Limit.Value checked;
        private volatile long since = scheduler.now(NANOSECONDS);
        private volatile boolean delivering;

        Silence(Limits limits, FluxSink<ModelEvent> sink) {
            Limit.Value first = limits.value(Limit.FIRST_TOKEN_TIMEOUT);
            this.idle = limits.value(Limit.IDLE_TIMEOUT);
            this.sink = sink;
            this.watching =
                    first.amount() != 0 && (idle.amount() == 0 || first.amount() <= idle.amount()) ? first : idle;
            this.checked = watching;
        }

        @Override
        public void accept(ModelEvent event) {
            if (event instanceof ModelEvent.Adjusted) {
                // The model has not said anything yet.
                sink.next(event);
                return;
            }
            // Time that the subscriber takes over an event is not the model's silence.
            delivering = true;
            watching = idle;
            sink.next(event);
            since = scheduler.now(NANOSECONDS);
            delivering = false;
        }

        Mono<Boolean> alarm() {
            Mono<Boolean> check = Mono.defer(() -> {
                checked = watching;
                long allowed = MILLISECONDS.toNanos(checked.amount());
                if (allowed == 0) {
                    return Mono.never();
                }
                long left = delivering ? allowed : since + allowed - scheduler.now(NANOSECONDS);
                return left <= 0
                        ? Mono.just(true)
                        : Mono.delay(Duration.ofNanos(left), scheduler).then(Mono.empty());
            });
            return check.repeat().next();
        }
    }
}
