package dev.chai;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.ForkJoinPool;
import reactor.core.scheduler.Schedulers;

/** Blocks every thread of Reactor's and the JDK's shared pools until it is closed, as an application can. */
public final class BusyPools implements AutoCloseable {

    private final CountDownLatch closed = new CountDownLatch(1);

    public BusyPools() {
        fill(Schedulers.boundedElastic()::schedule, Schedulers.DEFAULT_BOUNDED_ELASTIC_SIZE);
        fill(Schedulers.parallel()::schedule, Schedulers.DEFAULT_POOL_SIZE);
        fill(Schedulers.single()::schedule, 1);
        fill(ForkJoinPool.commonPool(), ForkJoinPool.getCommonPoolParallelism());
    }

    private void fill(Executor pool, int threads) {
        CountDownLatch taken = new CountDownLatch(threads);
        for (int i = 0; i < threads; i++) {
            pool.execute(() -> {
                taken.countDown();
                hold(closed);
            });
        }
        Rig.await(() -> taken.getCount() == 0);
    }

    /** Blocks on purpose, so BlockHound is told to allow it. */
    public static void hold(CountDownLatch until) {
        try {
            until.await();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    @Override
    public void close() {
        closed.countDown();
    }
}
