package dev.chai.benchmarks;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Predicate;

/** Keeps a number of runs going, and checks every answer. */
final class Load {

    final LongAdder finished = new LongAdder();

    private final Client client;
    private final Predicate<String> isRight;
    private final CountDownLatch lanes;
    private final CompletableFuture<Boolean> stop = new CompletableFuture<>();

    Load(Client client, int atOnce, Predicate<String> isRight) {
        this.client = client;
        this.isRight = isRight;
        this.lanes = new CountDownLatch(atOnce);
        for (int i = 0; i < atOnce; i++) {
            if (client instanceof Client.Blocking blocking) {
                blocking.threads().execute(() -> loop(blocking));
            } else {
                next();
            }
        }
    }

    /** Waits for the runs in progress, and throws if any run failed or was wrong. */
    void finish() throws InterruptedException {
        stop.complete(true);
        lanes.await();
        stop.join();
    }

    void throwIfFailed() {
        stop.getNow(true);
    }

    private void loop(Client.Blocking blocking) {
        try {
            while (!stop.isDone()) {
                check(blocking.run().get());
            }
        } catch (RuntimeException e) {
            stop.obtrudeException(e);
        }
        lanes.countDown();
    }

    @SuppressWarnings("FutureReturnValueIgnored")
    private void next() {
        if (stop.isDone()) {
            lanes.countDown();
            return;
        }
        client.start().thenAccept(this::check).whenComplete((done, error) -> {
            if (error != null) {
                stop.obtrudeException(error);
            }
            next();
        });
    }

    private void check(String answer) {
        if (!isRight.test(answer)) {
            throw new IllegalStateException("Wrong answer: " + answer);
        }
        finished.increment();
    }
}
