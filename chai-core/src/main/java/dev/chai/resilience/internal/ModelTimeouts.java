package dev.chai.resilience.internal;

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
 * The timeouts of a model call. Reactor's {@code timeout} is applied to the call's completion and not to its events, so
 * a slow stream cannot extend the deadline and a delta costs no timer. Events are not buffered, so the subscriber must
 * request them all, as an agent does.
 */
final class ModelTimeouts {

    private final Scheduler scheduler;

    ModelTimeouts(Scheduler scheduler) {
        this.scheduler = scheduler;
    }

    Flux<ModelEvent> withTimeout(Flux<ModelEvent> call, Limit.Value timeout) {
        Mono<Long> alarm = Mono.delay(Duration.ofMillis(timeout.amount()), scheduler);
        return Flux.create(sink -> relay(call, sink, sink::next, alarm, () -> timeout), IGNORE);
    }

    /** Applies the first-token and idle timeouts, where they are set. */
    Flux<ModelEvent> withIdleTimeouts(Flux<ModelEvent> attempt, Limits limits) {
        if (limits.get(Limit.FIRST_TOKEN_TIMEOUT) == 0 && limits.get(Limit.IDLE_TIMEOUT) == 0) {
            return attempt;
        }
        return Flux.create(
                sink -> {
                    IdleWatchdog watchdog = new IdleWatchdog(limits, sink);
                    relay(attempt, sink, watchdog, watchdog.alarm(), () -> watchdog.checkedLimit);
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

    /** Records when content last arrived, and wakes only when the first-token or idle timeout could have passed. */
    private final class IdleWatchdog implements Consumer<ModelEvent> {

        private final Limit.Value idle;
        private final FluxSink<ModelEvent> sink;
        private volatile Limit.Value currentLimit;
        private volatile Limit.Value checkedLimit;
        private volatile long idleSince = scheduler.now(NANOSECONDS);
        private volatile boolean delivering;

        IdleWatchdog(Limits limits, FluxSink<ModelEvent> sink) {
            Limit.Value first = limits.value(Limit.FIRST_TOKEN_TIMEOUT);
            this.idle = limits.value(Limit.IDLE_TIMEOUT);
            this.sink = sink;
            this.currentLimit =
                    first.amount() != 0 && (idle.amount() == 0 || first.amount() <= idle.amount()) ? first : idle;
            this.checkedLimit = currentLimit;
        }

        @Override
        public void accept(ModelEvent event) {
            if (event instanceof ModelEvent.Adjusted) {
                // An adjustment comes from Chai, so the model is still silent.
                sink.next(event);
                return;
            }
            // Time that the subscriber spends on an event does not count as idle time.
            delivering = true;
            currentLimit = idle;
            sink.next(event);
            idleSince = scheduler.now(NANOSECONDS);
            delivering = false;
        }

        Mono<Boolean> alarm() {
            Mono<Boolean> check = Mono.defer(() -> {
                checkedLimit = currentLimit;
                long allowed = MILLISECONDS.toNanos(checkedLimit.amount());
                if (allowed == 0) {
                    return Mono.never();
                }
                long left = delivering ? allowed : idleSince + allowed - scheduler.now(NANOSECONDS);
                return left <= 0
                        ? Mono.just(true)
                        : Mono.delay(Duration.ofNanos(left), scheduler).then(Mono.empty());
            });
            return check.repeat().next();
        }
    }
}
