package dev.chai;

import dev.chai.agent.Agent;
import dev.chai.agent.RunEvent;
import dev.chai.agent.RunRequest;
import dev.chai.agent.RunResult;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;

/** The ways to call an agent, each as a future whose cancellation is that view's own: an interrupt or a dispose. */
public enum View {
    GENERATE,
    ASYNC,
    STREAM;

    public Future<RunResult<String>> start(Agent agent, String text) {
        return start(agent, RunRequest.of(text), String.class);
    }

    public <T> Future<RunResult<T>> start(Agent agent, RunRequest request, Class<T> type) {
        return switch (this) {
            case GENERATE -> {
                FutureTask<RunResult<T>> task = new FutureTask<>(() -> agent.generate(request, type));
                Thread caller = new Thread(task, "caller");
                caller.setDaemon(true);
                caller.start();
                yield task;
            }
            case ASYNC -> agent.generateAsync(request, type).toFuture();
            case STREAM -> streamed(agent, request, type);
        };
    }

    @SuppressWarnings("unchecked")
    private static <T> CompletableFuture<RunResult<T>> streamed(Agent agent, RunRequest request, Class<T> type) {
        return agent.stream(request, type)
                .last()
                .map(event -> (RunResult<T>) ((RunEvent.RunCompleted) event).result())
                .toFuture();
    }
}
