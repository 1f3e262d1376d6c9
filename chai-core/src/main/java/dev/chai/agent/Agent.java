package dev.chai.agent;

import dev.chai.model.ChatModel;
import dev.chai.model.Limits;
import dev.chai.model.ModelOptions;
import dev.chai.resilience.BreakerSettings;
import dev.chai.resilience.ModelChain;
import dev.chai.resilience.RetrySettings;
import dev.chai.tool.Tool;
import dev.chai.tool.ToolExecutor;
import java.time.Instant;
import java.time.InstantSource;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.springframework.core.ParameterizedTypeReference;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;

/**
 * A model with instructions, tools and limits. Every run ends on time, with a whole answer or an {@link AgentError}.
 * An agent is immutable and thread-safe.
 *
 * <p>{@code generate} blocks, and an interrupt cancels its run. {@code generateAsync} and {@code stream} start a run for
 * each subscription and cancel it when disposed. They signal on event loops, so their subscribers must not block.
 */
public final class Agent {

    private final Setup setup;

    private Agent(Setup setup) {
        this.setup = setup;
    }

    public static Builder builder() {
        return new Builder();
    }

    public String name() {
        return setup.settings().name();
    }

    public AgentSettings settings() {
        return setup.settings();
    }

    /** For each model that has a circuit breaker, its state: {@code closed}, {@code open} or {@code half_open}. */
    public Map<String, String> breakerStates() {
        return setup.models().breakerStates();
    }

    /** Runs to the answer, blocking this thread. */
    public RunResult<String> generate(String text) {
        return generate(RunRequest.of(text));
    }

    /** Runs to the answer, blocking this thread. */
    public RunResult<String> generate(RunRequest request) {
        return generate(request, String.class);
    }

    /** Runs to an answer of this type, blocking this thread. */
    public <T> RunResult<T> generate(String text, Class<T> type) {
        return generate(RunRequest.of(text), type);
    }

    /** Runs to an answer of this type, blocking this thread. */
    public <T> RunResult<T> generate(RunRequest request, Class<T> type) {
        return Views.block(launch(request, Output.<T>of(type)));
    }

    /** Runs to an answer of this generic type, blocking this thread. */
    public <T> RunResult<T> generate(RunRequest request, ParameterizedTypeReference<T> type) {
        return Views.block(launch(request, Output.<T>of(type.getType())));
    }

    /** The answer, with no thread waiting for it. */
    public Mono<RunResult<String>> generateAsync(String text) {
        return generateAsync(RunRequest.of(text));
    }

    /** The answer, with no thread waiting for it. */
    public Mono<RunResult<String>> generateAsync(RunRequest request) {
        return generateAsync(request, String.class);
    }

    /** An answer of this type, with no thread waiting for it. */
    public <T> Mono<RunResult<T>> generateAsync(RunRequest request, Class<T> type) {
        return Views.result(launch(request, Output.<T>of(type)));
    }

    /** An answer of this generic type, with no thread waiting for it. */
    public <T> Mono<RunResult<T>> generateAsync(RunRequest request, ParameterizedTypeReference<T> type) {
        return Views.result(launch(request, Output.<T>of(type.getType())));
    }

    /** The run's events, ending with one {@link RunEvent.Terminal}, and then the error if there is one. */
    public Flux<RunEvent> stream(String text) {
        return stream(RunRequest.of(text));
    }

    /** The run's events, ending with one {@link RunEvent.Terminal}, and then the error if there is one. */
    public Flux<RunEvent> stream(RunRequest request) {
        return stream(request, String.class);
    }

    /** The events of a run whose {@link RunEvent.RunCompleted} holds an answer of this type. */
    public Flux<RunEvent> stream(RunRequest request, Class<?> type) {
        return Views.events(launch(request, Output.of(type)));
    }

    /** The events of a run whose {@link RunEvent.RunCompleted} holds an answer of this generic type. */
    public Flux<RunEvent> stream(RunRequest request, ParameterizedTypeReference<?> type) {
        return Views.events(launch(request, Output.of(type.getType())));
    }

    private <T> Views.Launch<T> launch(RunRequest request, Output<T> output) {
        setup.toolbox().check(request.fields.toolChoice);
        return (subscriber, live, caller) -> new Run<>(setup, request, output, subscriber, live, caller).announce();
    }

    @Override
    public String toString() {
        return "Agent[" + name() + "]";
    }

    /** Builds an agent. Only the model is required. */
    public static final class Builder extends LimitSetter<Builder> {

        private String name = "agent";
        private @Nullable ChatModel model;
        private List<ChatModel> fallbackModels = List.of();
        private @Nullable String instructions;
        private final List<Object> tools = new ArrayList<>();
        private final List<RunListener> listeners = new ArrayList<>();
        private Limits limits = Limits.DEFAULTS;
        private ModelOptions options = ModelOptions.UNSET;
        private RetrySettings retry = RetrySettings.DEFAULT;
        private BreakerSettings breaker = BreakerSettings.DEFAULT;
        private boolean parallelTools = true;
        private RunObserver observer = RunObserver.NONE;
        private ToolExecutor toolExecutor = ToolExecutor.shared();
        private @Nullable ActiveRuns activeRuns;
        private @Nullable Scheduler scheduler;

        private Builder() {}

        /** The name in traces and metrics; by default {@code agent}. */
        public Builder name(String name) {
            if (name.isBlank()) {
                throw new IllegalArgumentException("An agent's name must not be blank");
            }
            this.name = name;
            return this;
        }

        public Builder model(ChatModel model) {
            this.model = model;
            return this;
        }

        /** The models that take over, in order, after a timeout, spent retries or quota, or an open breaker. */
        public Builder fallbackModels(ChatModel... models) {
            this.fallbackModels = List.of(models);
            return this;
        }

        /** The system prompt, as literal text. */
        public Builder instructions(@Nullable String instructions) {
            this.instructions = instructions;
            return this;
        }

        /** Adds tools: each a {@link Tool}, an object with {@code @ChaiTool} methods, or a collection of either. */
        public Builder tools(Object... tools) {
            this.tools.addAll(List.of(tools));
            return this;
        }

        /** False runs the calls of a step one at a time, in call order. */
        public Builder parallelTools(boolean parallel) {
            this.parallelTools = parallel;
            return this;
        }

        @Override
        public Builder limits(Limits limits) {
            this.limits = limits.orElse(this.limits);
            return this;
        }

        /** Sets each option that {@code options} sets, and leaves the others. */
        public Builder options(ModelOptions options) {
            this.options = options.orElse(this.options);
            return this;
        }

        public Builder retry(RetrySettings retry) {
            this.retry = retry;
            return this;
        }

        public Builder breaker(BreakerSettings breaker) {
            this.breaker = breaker;
            return this;
        }

        /** Adds a listener. */
        public Builder listener(RunListener listener) {
            listeners.add(listener);
            return this;
        }

        /** What wraps runs and their calls in spans, such as {@code AgentObservations}. */
        public Builder observer(RunObserver observer) {
            this.observer = observer;
            return this;
        }

        /** Where tools run; by default {@link ToolExecutor#shared()}. */
        public Builder toolExecutor(ToolExecutor executor) {
            this.toolExecutor = executor;
            return this;
        }

        /** Where runs are registered, so that they can be cancelled by id and shut down together. */
        public Builder activeRuns(ActiveRuns activeRuns) {
            this.activeRuns = activeRuns;
            return this;
        }

        /** The clock and timers; by default Reactor's parallel scheduler. Tests can pass a virtual one. */
        public Builder scheduler(Scheduler scheduler) {
            this.scheduler = scheduler;
            return this;
        }

        /** Builds the agent, making no model call. */
        public Agent build() {
            if (model == null) {
                throw new IllegalStateException("Agent \"" + name + "\" has no model: call model(...) on its builder");
            }
            List<ChatModel> models = new ArrayList<>(fallbackModels);
            models.add(0, model);
            Toolbox toolbox = new Toolbox(tools);
            Scheduler timers = Objects.requireNonNullElseGet(scheduler, Schedulers::parallel);
            AgentSettings settings = new AgentSettings(
                    name,
                    model.name(),
                    fallbackModels.stream().map(ChatModel::name).toList(),
                    toolbox.names(),
                    limits,
                    options,
                    retry,
                    breaker,
                    parallelTools);
            return new Agent(new Setup(
                    settings,
                    instructions,
                    new ModelChain(models, retry, breaker, timers),
                    toolbox,
                    toolExecutor,
                    List.copyOf(listeners),
                    observer,
                    Objects.requireNonNullElseGet(activeRuns, ActiveRuns::new),
                    new RunIds(),
                    timers,
                    scheduler == null
                            ? InstantSource.system()
                            : () -> Instant.ofEpochMilli(timers.now(TimeUnit.MILLISECONDS))));
        }
    }
}
