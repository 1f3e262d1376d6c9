package dev.chai.resilience;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.chai.model.ChatModel;
import dev.chai.model.FailureReason;
import dev.chai.model.Limit;
import dev.chai.model.Limits;
import dev.chai.model.ModelEvent;
import dev.chai.model.ModelException;
import dev.chai.model.ModelOptions;
import dev.chai.model.ModelRequest;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Flux;
import reactor.core.scheduler.Scheduler;

/**
 * An agent's model and its fallbacks, called as {@code fallback(breaker(timeout(retry(provider))))}. An agent builds
 * its own; applications have no need to.
 */
public final class ModelChain {

    /** Wraps the call to each single model, outside its timers and retries. */
    @FunctionalInterface
    public interface Wrapper {
        Flux<ModelEvent> wrap(String model, ModelRequest request, Flux<ModelEvent> call);
    }

    private record Link(
            ChatModel model, String name, @Nullable Breaker breaker) {}

    private final List<Link> links = new ArrayList<>();
    private final Timers timers;
    private final Retries retries;
    private final Scheduler scheduler;

    /** The first of {@code models} is the primary. */
    public ModelChain(List<ChatModel> models, RetrySettings retry, BreakerSettings breaker, Scheduler scheduler) {
        this.timers = new Timers(scheduler);
        this.retries = new Retries(retry, scheduler);
        this.scheduler = scheduler;
        for (ChatModel model : models) {
            boolean guarded = breaker.enabled() != null ? breaker.enabled() : links.size() < models.size() - 1;
            links.add(new Link(model, model.name(), guarded ? new Breaker(model.name(), breaker, scheduler) : null));
        }
    }

    /** For each model that has a breaker, its state: {@code closed}, {@code open} or {@code half_open}. */
    public Map<String, String> breakerStates() {
        Map<String, String> states = new LinkedHashMap<>();
        for (Link link : links) {
            if (link.breaker != null) {
                states.put(link.name, link.breaker.state());
            }
        }
        return states;
    }

    /**
     * The chain as the model of one run. Its name is that of the model in use, and it fails only with a
     * {@link ModelException}.
     *
     * @param runDeadline on the scheduler's nanosecond clock; no retry waits past it
     */
    public ChatModel forRun(Limits limits, long runDeadline, Wrapper wrapper) {
        return new Fallback(limits, runDeadline, wrapper);
    }

    /** A run stays with the model that answered, so that it does not wait out a dead primary on every step. */
    private final class Fallback implements ChatModel {

        private final Limits limits;
        private final long runDeadline;
        private final Wrapper wrapper;
        private volatile int current;
        private volatile boolean delivered;

        Fallback(Limits limits, long runDeadline, Wrapper wrapper) {
            this.limits = limits;
            this.runDeadline = runDeadline;
            this.wrapper = wrapper;
        }

        @Override
        public String name() {
            return links.get(current).name;
        }

        @Override
        public Flux<ModelEvent> call(ModelRequest request) {
            delivered = false;
            Flux<ModelEvent> events = callCurrent(request, links.size() - 1);
            if (request.delivery() != ModelRequest.Delivery.LIVE) {
                return events;
            }
            return events.doOnNext(event -> {
                if (!delivered
                        && (event instanceof ModelEvent.TextDelta || event instanceof ModelEvent.ReasoningDelta)) {
                    delivered = true;
                }
            });
        }

        private Flux<ModelEvent> callCurrent(ModelRequest request, int fallbacksLeft) {
            Flux<ModelEvent> events = guarded(
                    links.get(current),
                    current == 0
                            ? request
                            : forFallback(
                                    request,
                                    links.get(0).model(),
                                    links.get(current).model()));
            if (fallbacksLeft == 0) {
                return events;
            }
            return events.onErrorResume(ModelException.class, failure -> {
                if (delivered || !(Breaker.isOutage(failure) || failure.reason() == FailureReason.CIRCUIT_OPEN)) {
                    return Flux.error(failure);
                }
                current = (current + 1) % links.size();
                return Flux.<ModelEvent>just(new ModelEvent.FallingBack(name(), failure))
                        .concatWith(Flux.defer(() -> callCurrent(request, fallbacksLeft - 1))
                                // What a model last said tells the caller more than that the next one was skipped.
                                .onErrorMap(
                                        ModelException.class,
                                        later -> later.reason() == FailureReason.CIRCUIT_OPEN ? failure : later));
            });
        }

        private Flux<ModelEvent> guarded(Link link, ModelRequest request) {
            long deadline = scheduler.now(NANOSECONDS) + MILLISECONDS.toNanos(limits.get(Limit.MODEL_TIMEOUT));
            BooleanSupplier repeatable = () -> !delivered;
            Flux<ModelEvent> call = Flux.defer(() -> start(link.model, request)).onErrorMap(ModelChain::classified);
            EmptyReplies empty = new EmptyReplies();
            call = timers.untilSilent(call.doOnNext(empty::reject), limits);
            call = retries.around(call, deadline - runDeadline < 0 ? deadline : runDeadline, repeatable);
            call = empty.acceptAfterResults(call, request);
            call = timers.untilTimeout(call, limits.value(Limit.MODEL_TIMEOUT));
            call = link.breaker == null ? call : link.breaker.around(call);
            return wrapper.wrap(link.name, request, call);
        }
    }

    private static Flux<ModelEvent> start(ChatModel model, ModelRequest request) {
        try {
            return model.call(request);
        } catch (Throwable e) {
            // Reactor would throw an Error past the run instead of signalling it, and leave the run to its timeout.
            return Flux.error(classified(e));
        }
    }

    /** Sampling is tuned to one model, and an extra body is written for one provider. */
    private static ModelRequest forFallback(ModelRequest request, ChatModel first, ChatModel fallback) {
        ModelOptions options = request.options().withTemperature(null).withTopP(null);
        String provider = first.name().substring(0, first.name().indexOf(':') + 1);
        boolean sameProvider = !provider.isEmpty() && fallback.name().startsWith(provider);
        return request.withOptions(sameProvider ? options : options.withExtraBody(null));
    }

    private static ModelException classified(Throwable error) {
        return error instanceof ModelException failure
                ? failure
                : new ModelException(
                        FailureReason.INTERNAL,
                        "Model call failed: " + error,
                        false,
                        ModelException.Details.NONE,
                        error);
    }
}
