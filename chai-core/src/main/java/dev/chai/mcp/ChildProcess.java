package dev.chai.mcp;

import dev.chai.internal.threads.Threads;
import io.modelcontextprotocol.client.transport.ServerParameters;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import reactor.core.publisher.Mono;

/** A server's process and its descendants. */
final class ChildProcess {

    private static final Duration GRACE = Duration.ofSeconds(1);
    private static final Duration POLL = Duration.ofMillis(10);

    final Process process;
    private final Set<ProcessHandle> family = ConcurrentHashMap.newKeySet();

    ChildProcess(List<String> command, Map<String, String> env) throws IOException {
        ProcessBuilder builder = new ProcessBuilder(command);
        builder.environment().clear();
        // The SDK's list of variables that are safe to inherit.
        builder.environment()
                .putAll(ServerParameters.builder(command.get(0)).build().getEnv());
        builder.environment().putAll(env);
        process = builder.start();
        family.add(process.toHandle());
    }

    /** Records the descendants now, since they cannot be found once a launcher such as npx has died. */
    void noteDescendants() {
        List.copyOf(family).stream()
                .filter(ProcessHandle::isAlive)
                .flatMap(ProcessHandle::descendants)
                .forEach(family::add);
    }

    /** Ends the processes in the protocol's order: end of input, then SIGTERM, then SIGKILL. */
    Mono<Void> end(Runnable closeInput) {
        return Mono.<Void>fromRunnable(() -> {
                    signal(member -> closeInput.run());
                    signal(ProcessHandle::destroy);
                    signal(ProcessHandle::destroyForcibly);
                })
                .subscribeOn(Threads.IO);
    }

    private void signal(Consumer<ProcessHandle> signal) {
        noteDescendants();
        family.forEach(signal);
        // onExit() needs the common pool, and looks at a process that is not a child only every 300 ms or more.
        long start = System.nanoTime();
        while (family.stream().anyMatch(ProcessHandle::isAlive) && System.nanoTime() - start < GRACE.toNanos()) {
            LockSupport.parkNanos(POLL.toNanos());
        }
    }
}
