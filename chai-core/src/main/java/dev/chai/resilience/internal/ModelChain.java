package dev.chai.resilience.internal;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.chai.model.ChatModel;
import dev.chai.model.FailureReason;
import dev.chai.model.Limit;
import dev.chai.model.Limits;
import dev.chai.model.ModelEvent;
import dev.chai.model.ModelException;
import dev.chai.model.ModelException.Details;
import dev.chai.model.ModelOptions;
import dev.chai.model.ModelRequest;
import dev.chai.resilience.BreakerSettings;
import dev.chai.resilience.RetrySettings;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Flux;
import reactor.core.scheduler.Scheduler;

/** An agent's model and its fallbacks, called as {@code fallback(breaker(timeout(retry(provider))))}. */
public final class ModelChain {

    /** Wraps the call to each single model, outside its timeouts and retries. */
    @FunctionalInterface
    public interface Wrapper {
        Flux<ModelEvent> wrap(String model, ModelRequest request, Flux<ModelEvent> call);
    }

    private record Link(
            ChatModel model, String name, @Nullable ModelBreaker breaker) {}

    private final List<Link> links = new ArrayList<>();
    private final ModelTimeouts timeouts;
    private final ModelRetries retries;
    private final Scheduler scheduler;

    /** The first of {@code models} is the primary. */
    public ModelChain(List<ChatModel> models, RetrySettings retry, BreakerSettings breaker, Scheduler scheduler) {
        this.timeouts = new ModelTimeouts(scheduler);
        this.retries = new ModelRetries(retry, scheduler);
        this.scheduler = scheduler;
        for (ChatModel model : models) {
            boolean hasBreaker = breaker.enabled() != null ? breaker.enabled() : links.size() < models.size() - 1;
            links.add(new Link(
                    model, model.name(), hasBreaker ? new ModelBreaker(model.name(), breaker, scheduler) : null));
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
     * Returns the model of one run, which is named after the model in use and fails only with {@link ModelException}.
     *
     * @param runDeadline on the scheduler's nanosecond clock; no retry waits past it
     */
    public ChatModel forRun(Limits limits, long runDeadline, Wrapper wrapper) {
        return new Fallback(limits, runDeadline, wrapper);
    }

    /** A run stays with the model that answered, so that later steps do not wait for a dead primary. */
    private final class Fallback implements ChatModel {

        private final Limits limits;
        private final long runDeadline;
        private final Wrapper wrapper;
        private volatile int current;
        private volatile boolean textDelivered;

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
            textDelivered = false;
            Flux<ModelEvent> events = callCurrent(request, links.size() - 1);
            if (request.delivery() != ModelRequest.Delivery.LIVE) {
                return events;
            }
            return events.doOnNext(event -> {
                if (!textDelivered
                        && (event instanceof ModelEvent.TextDelta || event instanceof ModelEvent.ReasoningDelta)) {
                    textDelivered = true;
                }
            });
        }

        private Flux<ModelEvent> callCurrent(ModelRequest request, int fallbacksLeft) {
            Link link = links.get(current);
            ModelRequest adapted = current == 0 ? request : forFallback(request, links.get(0).model, link.model);
            Flux<ModelEvent> events = callWithPolicies(link, adapted);
            if (fallbacksLeft == 0) {
                return events;
            }
            return events.onErrorResume(ModelException.class, failure -> {
                if (textDelivered
                        || !(ModelBreaker.isOutage(failure) || failure.reason() == FailureReason.CIRCUIT_OPEN)) {
                    return Flux.error(failure);
                }
                current = (current + 1) % links.size();
                return Flux.<ModelEvent>just(new ModelEvent.FallingBack(name(), failure))
                        .concatWith(Flux.defer(() -> callCurrent(request, fallbacksLeft - 1))
                                // The last real failure tells the caller more than a fallback's open breaker.
                                .onErrorMap(
                                        ModelException.class,
                                        later -> later.reason() == FailureReason.CIRCUIT_OPEN ? failure : later));
            });
        }

        private Flux<ModelEvent> callWithPolicies(Link link, ModelRequest request) {
            long deadline = scheduler.now(NANOSECONDS) + MILLISECONDS.toNanos(limits.get(Limit.MODEL_TIMEOUT));
            BooleanSupplier repeatable = () -> !textDelivered;
            Flux<ModelEvent> call =
                    Flux.defer(() -> start(link.model, request)).onErrorMap(ModelChain::asModelException);
            EmptyReplyCheck empty = new EmptyReplyCheck();
            call = timeouts.withIdleTimeouts(call.doOnNext(empty::rejectIfEmpty), limits);
            call = retries.around(call, deadline - runDeadline < 0 ? deadline : runDeadline, repeatable);
            call = empty.acceptAfterToolResults(call, request);
            call = timeouts.withTimeout(call, limits.value(Limit.MODEL_TIMEOUT));
            call = link.breaker == null ? call : link.breaker.around(call);
            return wrapper.wrap(link.name, request, call);
        }
    }

    private static Flux<ModelEvent> start(ChatModel model, ModelRequest request) {
        try {
            return model.call(request);
        } catch (Throwable e) {
            // Reactor rethrows an Error instead of signalling it, which would leave the run waiting for its timeout.
            return Flux.error(asModelException(e));
        }
    }

    /** Drops options that suit only the primary: its sampling, and its extra body if the provider differs. */
    private static ModelRequest forFallback(ModelRequest request, ChatModel primary, ChatModel fallback) {
        ModelOptions options = request.options().withTemperature(null).withTopP(null);
        String provider = primary.name().substring(0, primary.name().indexOf(':') + 1);
        boolean sameProvider = !provider.isEmpty() && fallback.name().startsWith(provider);
        return request.withOptions(sameProvider ? options : options.withExtraBody(null));
    }

    private static ModelException asModelException(Throwable error) {
        return error instanceof ModelException failure
                ? failure
                : new ModelException(FailureReason.INTERNAL, "Model call failed: " + error, false, Details.NONE, error);
    }
}
