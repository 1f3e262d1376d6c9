package dev.chai.benchmarks;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** What this process has used. It reads {@code /proc}, so it needs Linux. */
final class Meter {

    /** The name of a thread that only makes load, and whose CPU is not counted. */
    static final String LOAD_THREAD = "load";

    private Meter() {}

    /** CPU of all threads, garbage collection included, less that of the compiler's and the load's. */
    static long cpuNanos() {
        var system = (com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
        return system.getProcessCpuTime() - compilerNanos() - nanosOfThreads(LOAD_THREAD);
    }

    static long compilerNanos() {
        return nanosOfThreads("C[12] Compiler.*");
    }

    static long liveHeap() {
        System.gc();
        System.gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    }

    static <T extends Comparable<T>> T percentile(List<T> values, int percent) {
        return values.stream().sorted().toList().get((values.size() * percent - 1) / 100);
    }

    private static long nanosOfThreads(String name) {
        try (Stream<Path> threads = Files.list(Path.of("/proc/self/task"))) {
            long total = 0;
            for (Path thread : threads.toList()) {
                try {
                    if (Files.readString(thread.resolve("comm")).strip().matches(name)) {
                        total += Long.parseLong(
                                Files.readString(thread.resolve("schedstat")).split(" ", 2)[0]);
                    }
                } catch (IOException e) {
                    // The thread has just ended, and the counted ones never do.
                }
            }
            return total;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
