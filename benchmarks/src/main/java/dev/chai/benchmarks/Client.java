package dev.chai.benchmarks;

import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import reactor.core.publisher.Mono;

/** One library, set up for one job. Either kind gives the text of a run's answer. */
sealed interface Client {

    String INSTRUCTIONS = "You help the customers of a tea shop with their orders. Be brief, and use the tools.";
    String QUESTION = Job.QUESTION + " Where is my order A-0? I placed it last week and have heard nothing since.";

    /** Each run in progress takes one of these threads. */
    record Blocking(Executor threads, Supplier<String> run) implements Client {}

    record Async(Supplier<CompletableFuture<String>> run) implements Client {}

    static Client of(Supplier<Mono<String>> run) {
        return new Async(() -> run.get().toFuture().thenApply(Objects::requireNonNull));
    }

    default CompletableFuture<String> start() {
        return this instanceof Blocking blocking
                ? CompletableFuture.supplyAsync(blocking.run, blocking.threads)
                : ((Async) this).run.get();
    }
}
