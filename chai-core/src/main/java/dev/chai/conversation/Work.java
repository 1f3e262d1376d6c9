package dev.chai.conversation;

import dev.chai.model.FailureReason;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.scheduling.concurrent.CustomizableThreadFactory;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** Runs a store's transactions on its own bounded threads, so off event loops and outside any caller's transaction. */
final class Work {

    private static final int QUEUE_CAPACITY = 10_000;

    private final Tables tables;
    private final Duration timeout;
    private final ThreadPoolExecutor threads;

    Work(Tables tables, int threadCount, Duration timeout) {
        this.tables = tables;
        this.timeout = timeout;
        CustomizableThreadFactory factory = new CustomizableThreadFactory("chai-store-");
        factory.setDaemon(true);
        threads = new ThreadPoolExecutor(
                threadCount, threadCount, 1, TimeUnit.MINUTES, new LinkedBlockingQueue<>(QUEUE_CAPACITY), factory);
        threads.allowCoreThreadTimeOut(true);
    }

    /** Ends by the timeout, and fails only with a {@link StoreException}. Work that is late is rolled back. */
    <T> CompletableFuture<T> submit(Function<Tables.Rows, T> work) {
        CompletableFuture<T> result = new CompletableFuture<T>().orTimeout(timeout.toMillis(), TimeUnit.MILLISECONDS);
        try {
            threads.execute(() -> run(work, result));
        } catch (RejectedExecutionException e) {
            result.completeExceptionally(
                    threads.isShutdown()
                            ? new StoreException(FailureReason.SHUTTING_DOWN, "The store is closed")
                            : new StoreException(
                                    FailureReason.OVERLOADED, QUEUE_CAPACITY + " operations wait for the store"));
        }
        return result.exceptionally(error -> {
            throw classified(error);
        });
    }

    /** Whoever waits for a result goes on with it, and may block, on a thread that is not the store's. */
    static <T> Mono<T> await(CompletableFuture<T> result) {
        return Mono.fromFuture(result, true)
                .materialize()
                .publishOn(Schedulers.boundedElastic())
                .dematerialize();
    }

    private <T> void run(Function<Tables.Rows, T> work, CompletableFuture<T> result) {
        if (result.isDone()) {
            return;
        }
        try {
            result.complete(tables.transaction(rows -> {
                T value = work.apply(rows);
                if (result.isDone()) {
                    throw new IllegalStateException("Past its deadline");
                }
                return value;
            }));
        } catch (Throwable e) {
            result.completeExceptionally(e);
        }
    }

    private StoreException classified(Throwable error) {
        if (error instanceof StoreException known) {
            return known;
        }
        String message = error instanceof TimeoutException
                ? "The store did not answer within " + timeout.toMillis() + "ms (chai.store.timeout)"
                : "The store failed: " + NestedExceptionUtils.getMostSpecificCause(error);
        return new StoreException(FailureReason.STORE_FAILED, message, error);
    }

    /** Lets what is queued finish, such as the release of a cancelled run's claim, for up to the timeout. */
    void close() {
        threads.shutdown();
        try {
            threads.awaitTermination(timeout.toMillis(), TimeUnit.MILLISECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }
}
