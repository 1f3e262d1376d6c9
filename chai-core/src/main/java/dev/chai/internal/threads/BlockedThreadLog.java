package dev.chai.internal.threads;

import java.util.Arrays;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Logs application code that blocks one of Chai's threads. Each distinct stack is logged at most once a minute. */
final class BlockedThreadLog {

    private static final Logger log = LoggerFactory.getLogger(Threads.class);
    private static final int MAX_STACKS = 100;
    private static final long MINUTE = TimeUnit.MINUTES.toNanos(1);

    private static final Set<Integer> loggedStacks = new HashSet<>();
    private static long minuteStart = System.nanoTime();

    private BlockedThreadLog() {}

    /** Logs from another thread, since logging may block too. */
    static void report(Thread thread, String task, long millis) {
        Threads.IO.schedule(() -> {
            StackTraceElement[] stack = thread.getStackTrace();
            if (isNew(Arrays.hashCode(stack))) {
                Exception where = new Exception("It is here");
                where.setStackTrace(stack);
                String message = "{} has blocked {} for {}ms. Give slow work a thread of its own.";
                log.warn(message, task, thread.getName(), millis, where);
            }
        });
    }

    private static synchronized boolean isNew(int stackHash) {
        if (System.nanoTime() - minuteStart > MINUTE) {
            minuteStart = System.nanoTime();
            loggedStacks.clear();
        }
        return loggedStacks.size() < MAX_STACKS && loggedStacks.add(stackHash);
    }
}
