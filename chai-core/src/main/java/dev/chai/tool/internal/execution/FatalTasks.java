package dev.chai.tool.internal.execution;

import java.util.function.Consumer;
import reactor.core.scheduler.Schedulers;

/**
 * Tells a tool's call of an {@code Error} in a task that its {@code Mono} gave to a Reactor scheduler. Reactor throws such
 * an error out of the task, where no subscriber hears of it, and the call would wait for its timeout.
 */
record FatalTasks(CallGuard call, Consumer<Throwable> handler) {

    private static final ThreadLocal<FatalTasks> CURRENT = new ThreadLocal<>();

    static {
        Schedulers.onScheduleHook(FatalTasks.class.getName(), task -> {
            FatalTasks watch = CURRENT.get();
            return watch == null || watch.call.hasEnded() ? task : () -> watch.run(task);
        });
    }

    /** Watches {@code work}, the tasks that it schedules, and theirs. */
    void run(Runnable work) {
        FatalTasks previous = CURRENT.get();
        CURRENT.set(this);
        try {
            work.run();
        } catch (Error e) {
            handler.accept(e);
            throw e;
        } finally {
            CURRENT.set(previous);
        }
    }
}
