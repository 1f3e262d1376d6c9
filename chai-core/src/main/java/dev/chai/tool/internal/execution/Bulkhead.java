package dev.chai.tool.internal.execution;

import dev.chai.internal.threads.Threads;
import dev.chai.tool.ToolExecutor.Abandoned;
import dev.chai.tool.ToolExecutor.Stats;
import java.time.Instant;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** Bounded threads and a bounded queue. Each owner of work has a share of the threads, so a stuck one starves no other. */
public final class Bulkhead {

    private static final int MAX_LISTED_ABANDONED = 1000;

    /** One owner's jobs. A lane exists only while it has any. */
    static final class Lane {
        final Set<Ticket> waiting = new LinkedHashSet<>();
        int onThread;
        int unfinished;
    }

    /** A job's place in the bulkhead. The bulkhead's lock guards its mutable fields. */
    static final class Ticket {
        private final Job job;
        private final Runnable work;
        private final Consumer<Throwable> couldNotStart;
        private @Nullable Lane lane;
        private @Nullable Abandoned abandoned;
        private boolean leftThread;

        Ticket(Job job, Runnable work, Consumer<Throwable> couldNotStart) {
            this.couldNotStart = couldNotStart;
            this.job = job;
            this.work = work;
        }
    }

    private final int maxThreads;
    private final int queueCapacity;
    private final Executor threads;
    private final @Nullable ClassLoader classLoader;

    // One lock makes a job's start, withdrawal and release agree on who holds a slot. No tool code runs under it.
    private final Object lock = new Object();
    private final Map<Object, Lane> lanes;
    private final Set<Lane> waitingLanes = new LinkedHashSet<>();
    private final Set<Abandoned> listedAbandoned = new LinkedHashSet<>();
    private int busy;
    private int queued;
    private int abandoned;
    private long rejected;
    private boolean closed;

    Bulkhead(
            int maxThreads,
            int queueCapacity,
            boolean virtualThreads,
            String name,
            @Nullable ClassLoader classLoader,
            Map<Object, Lane> lanes) {
        Assert.isTrue(maxThreads >= 1, () -> "max-threads must be at least 1, but is " + maxThreads);
        Assert.isTrue(queueCapacity >= 0, () -> "queue-capacity must be zero or more, but is " + queueCapacity);
        this.maxThreads = maxThreads;
        this.queueCapacity = queueCapacity;
        this.classLoader = classLoader;
        this.lanes = lanes;
        this.threads = virtualThreads ? virtualThreads(name) : platformThreads(name);
    }

    private Executor virtualThreads(String name) {
        try {
            // Thread.ofVirtual() is not in Java 17, and Spring's executor would let thread-locals be inherited.
            Class<?> builder = Class.forName("java.lang.Thread$Builder");
            Object virtual = Thread.class.getMethod("ofVirtual").invoke(null);
            builder.getMethod("name", String.class, long.class).invoke(virtual, name, 1);
            builder.getMethod("inheritInheritableThreadLocals", boolean.class).invoke(virtual, false);
            ThreadFactory factory = (ThreadFactory) builder.getMethod("factory").invoke(virtual);
            return task -> {
                Thread thread = Objects.requireNonNull(factory.newThread(task));
                thread.setContextClassLoader(classLoader);
                thread.start();
            };
        } catch (ReflectiveOperationException e) {
            throw new IllegalArgumentException("Virtual threads need Java 21 or later", e);
        }
    }

    private Executor platformThreads(String name) {
        AtomicInteger number = new AtomicInteger();
        // The pool's own queue holds only jobs that have a slot, so never more than there are threads.
        var pool = new ThreadPoolExecutor(
                maxThreads, maxThreads, 1, TimeUnit.MINUTES, new LinkedBlockingQueue<>(), task -> {
                    // Inherited thread-locals would pin the first caller's identity to the thread.
                    Thread thread =
                            Threads.detached(() -> new Thread(null, task, name + number.incrementAndGet(), 0, false));
                    thread.setContextClassLoader(classLoader);
                    return thread;
                });
        pool.allowCoreThreadTimeOut(true);
        return pool;
    }

    boolean hasVirtualThreads() {
        return !(threads instanceof ThreadPoolExecutor);
    }

    public Stats stats(int abandonedElsewhere) {
        synchronized (lock) {
            return new Stats(busy, maxThreads, queued, queueCapacity, abandoned + abandonedElsewhere, rejected);
        }
    }

    public List<Abandoned> abandoned() {
        synchronized (lock) {
            return List.copyOf(listedAbandoned);
        }
    }

    public void close() {
        synchronized (lock) {
            closed = true;
        }
        if (threads instanceof ThreadPoolExecutor pool) {
            pool.setKeepAliveTime(1, TimeUnit.MILLISECONDS);
        }
    }

    /** Starts or queues the call, or throws with a reason that is fit for the model. */
    void submit(Ticket ticket) {
        synchronized (lock) {
            if (closed) {
                throw new RejectedExecutionException("the application is shutting down");
            }
            Lane lane = lanes.computeIfAbsent(ticket.job.work().owner(), owner -> new Lane());
            boolean mustWait = busy == maxThreads || !hasRoom(lane, ticket);
            if (mustWait && queued == queueCapacity) {
                rejected++;
                dropIfUnused(lane, ticket);
                throw new RejectedExecutionException("too many tool calls are waiting");
            }
            ticket.lane = lane;
            if (mustWait) {
                lane.waiting.add(ticket);
                waitingLanes.add(lane);
                queued++;
                return;
            }
            takeSlot(lane);
        }
        start(ticket);
    }

    /** The JVM may have no thread to give. */
    private void start(Ticket ticket) {
        try {
            threads.execute(ticket.work);
        } catch (Error e) {
            // Freeing the slot starts the next job, which on this thread would recurse.
            Threads.ENGINE.schedule(() -> ticket.couldNotStart.accept(e));
        }
    }

    /** Nobody waits for the call any more: it leaves the queue, or counts as abandoned if it has started. */
    void giveUp(Ticket ticket, boolean started) {
        synchronized (lock) {
            Lane lane = ticket.lane;
            if (lane != null && lane.waiting.contains(ticket)) {
                dequeue(lane, ticket);
                ticket.lane = null;
                dropIfUnused(lane, ticket);
            } else if (lane != null && started) {
                Job job = ticket.job;
                ticket.abandoned = new Abandoned(
                        job.run().id(), job.work().name(), job.work().callId(), Instant.now());
                abandoned++;
                listedAbandoned.add(ticket.abandoned);
                if (listedAbandoned.size() > MAX_LISTED_ABANDONED) {
                    listedAbandoned.remove(listedAbandoned.iterator().next());
                }
            }
        }
    }

    /**
     * Frees the job's thread, unless that is done already. A job's result can come on another thread while the job leaves
     * its own, so the two releases may come in either order.
     *
     * @param ended whether to free the job's place under its {@code maxConcurrency} too
     */
    void release(Ticket ticket, boolean ended) {
        synchronized (lock) {
            Lane lane = ticket.lane;
            if (lane == null) {
                return;
            }
            if (!ticket.leftThread) {
                ticket.leftThread = true;
                busy--;
                lane.onThread--;
            }
            if (ended) {
                lane.unfinished--;
                if (ticket.abandoned != null) {
                    abandoned--;
                    listedAbandoned.remove(ticket.abandoned);
                }
                ticket.lane = null;
            }
            dropIfUnused(lane, ticket);
            if (queued == 0) {
                return;
            }
        }
        for (Ticket next = takeNext(); next != null; next = takeNext()) {
            start(next);
        }
    }

    /** Tools take turns, so a long queue for one does not hold up the others. */
    private @Nullable Ticket takeNext() {
        synchronized (lock) {
            if (busy == maxThreads) {
                return null;
            }
            Lane lane = waitingLanes.stream()
                    .filter(next -> hasRoom(next, next.waiting.iterator().next()))
                    .findFirst()
                    .orElse(null);
            if (lane == null) {
                return null;
            }
            Ticket ticket = lane.waiting.iterator().next();
            dequeue(lane, ticket);
            if (waitingLanes.remove(lane)) {
                waitingLanes.add(lane);
            }
            takeSlot(lane);
            return ticket;
        }
    }

    private boolean hasRoom(Lane lane, Ticket ticket) {
        Integer limit = ticket.job.work().maxConcurrency();
        return limit != null ? lane.unfinished < limit : lane.onThread < Math.max(1, maxThreads / 2);
    }

    private void takeSlot(Lane lane) {
        busy++;
        lane.onThread++;
        lane.unfinished++;
    }

    private void dequeue(Lane lane, Ticket ticket) {
        queued--;
        lane.waiting.remove(ticket);
        if (lane.waiting.isEmpty()) {
            waitingLanes.remove(lane);
        }
    }

    private void dropIfUnused(Lane lane, Ticket ticket) {
        if (lane.unfinished == 0 && lane.waiting.isEmpty()) {
            lanes.remove(ticket.job.work().owner());
        }
    }
}
