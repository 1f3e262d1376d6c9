package dev.chai.resilience.internal;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.chai.model.ModelEvent;
import dev.chai.model.ModelException;
import dev.chai.resilience.RetrySettings;
import java.time.Duration;
import java.util.function.BooleanSupplier;
import org.springframework.retry.RetryContext;
import org.springframework.retry.RetryPolicy;
import org.springframework.retry.backoff.BackOffContext;
import org.springframework.retry.backoff.BackOffPolicy;
import org.springframework.retry.backoff.ExponentialRandomBackOffPolicy;
import org.springframework.retry.policy.CompositeRetryPolicy;
import org.springframework.retry.policy.MaxAttemptsRetryPolicy;
import org.springframework.retry.policy.PredicateRetryPolicy;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Scheduler;

/**
 * Repeats failed attempts. Spring Retry decides whether and how long to wait, and Reactor does the waiting. Spring Retry
 * is archived upstream, so no other class may depend on that library.
 */
final class ModelRetries {

    private final CompositeRetryPolicy policy = new CompositeRetryPolicy();
    private final ExponentialRandomBackOffPolicy backoff = new ExponentialRandomBackOffPolicy();
    private final Scheduler scheduler;

    ModelRetries(RetrySettings settings, Scheduler scheduler) {
        this.scheduler = scheduler;
        policy.setPolicies(new RetryPolicy[] {
            new MaxAttemptsRetryPolicy(settings.maxAttempts()),
            new PredicateRetryPolicy(error -> error instanceof ModelException failure && failure.retryable())
        });
        backoff.setInitialInterval(settings.initialBackoff().toMillis());
        backoff.setMaxInterval(settings.maxBackoff().toMillis());
    }

    Flux<ModelEvent> around(Flux<ModelEvent> attempt, long deadline, BooleanSupplier repeatable) {
        return attempt.onErrorResume(
                ModelException.class, failure -> new RetrySequence(attempt, deadline, repeatable).after(failure));
    }

    /** The attempts that follow one call's first failure. */
    private final class RetrySequence {

        private final Flux<ModelEvent> attempt;
        private final long deadline;
        private final BooleanSupplier repeatable;
        private final RetryContext attempts = policy.open(null);
        private final BackOffPolicy delays = backoff.withSleeper(millis -> nextDelay = Duration.ofMillis(millis));
        private final BackOffContext delayState = delays.start(attempts);
        private Duration nextDelay = Duration.ZERO;

        RetrySequence(Flux<ModelEvent> attempt, long deadline, BooleanSupplier repeatable) {
            this.attempt = attempt;
            this.deadline = deadline;
            this.repeatable = repeatable;
        }

        Flux<ModelEvent> after(ModelException failure) {
            policy.registerThrowable(attempts, failure);
            if (!repeatable.getAsBoolean() || !policy.canRetry(attempts)) {
                return Flux.error(failure);
            }
            delays.backOff(delayState);
            Duration hint = failure.details().retryAfter();
            Duration wait = hint != null ? hint : nextDelay;
            if (wait.compareTo(Duration.ofNanos(deadline - scheduler.now(NANOSECONDS))) >= 0) {
                return Flux.error(failure);
            }
            ModelEvent notice = new ModelEvent.Retrying(attempts.getRetryCount(), failure, wait);
            // The wait begins before the notice is delivered, so a slow subscriber does not lengthen the wait.
            return Flux.merge(Mono.delay(wait, scheduler).then(Mono.<ModelEvent>empty()), Mono.just(notice))
                    .concatWith(attempt.onErrorResume(ModelException.class, this::after));
        }
    }
}
