package dev.chai.threads;

import java.util.Arrays;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Names application code that blocks one of Chai's threads, with its stack. Each place is named once a minute. */
final class BlockerLog {

    private static final Logger log = LoggerFactory.getLogger(Threads.class);
    private static final int MAX_PLACES = 100;
    private static final long MINUTE = TimeUnit.MINUTES.toNanos(1);

    private static final Set<Integer> places = new HashSet<>();
    private static long since = System.nanoTime();

    private BlockerLog() {}

    /** Does its work on another thread, since a log may block too. */
    static void report(Thread thread, String task, long millis) {
        Threads.IO.schedule(() -> {
            StackTraceElement[] stack = thread.getStackTrace();
            if (isNew(Arrays.hashCode(stack))) {
                Exception where = new Exception("It is here");
                where.setStackTrace(stack);
                log.warn(
                        "{} has blocked {} for {}ms. Give slow work a thread of its own.",
                        task,
                        thread.getName(),
                        millis,
                        where);
            }
        });
    }

    private static synchronized boolean isNew(int place) {
        if (System.nanoTime() - since > MINUTE) {
            since = System.nanoTime();
            places.clear();
        }
        return places.size() < MAX_PLACES && places.add(place);
    }
}
