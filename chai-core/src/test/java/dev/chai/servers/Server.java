package dev.chai.servers;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** A model server in a process of its own. It picks a free loopback port, and keeps its files in the given folder. */
final class Server implements AutoCloseable {

    static final Duration PATIENCE = Duration.ofSeconds(30);

    private static final Pattern LISTENING = Pattern.compile("[Ll]istening on (?:http://)?(127\\.0\\.0\\.1:\\d+)");

    private final Process process;
    private final Path log;
    private final Thread stopOnExit = new Thread(this::stop);

    /** Starts the command without this user's environment, which may hold keys, proxies and the server's settings. */
    Server(Path folder, Map<String, String> environment, List<String> command) throws IOException {
        log = folder.resolve("server.log");
        ProcessBuilder builder = new ProcessBuilder(command)
                .directory(folder.toFile())
                .redirectErrorStream(true)
                .redirectOutput(log.toFile());
        builder.environment().keySet().retainAll(List.of("PATH", "LD_LIBRARY_PATH"));
        builder.environment().putAll(environment);
        builder.environment().putAll(Map.of("HOME", folder.toString(), "TMPDIR", folder.toString()));
        builder.environment().putAll(Map.of("OMP_NUM_THREADS", "1", "MKL_NUM_THREADS", "1"));
        process = builder.start();
        Runtime.getRuntime().addShutdownHook(stopOnExit);
    }

    /** The program that the variable names, or else the one on the PATH. Without either, the test is skipped. */
    static String program(String name, String variable, boolean required) {
        String given = System.getenv(variable);
        if (given != null && !given.isEmpty()) {
            assertThat(Path.of(given)).as(variable).isRegularFile().isExecutable();
            return Path.of(given).toAbsolutePath().toString();
        }
        List<Path> found = Stream.of(Objects.toString(System.getenv("PATH"), "").split(File.pathSeparator))
                .map(folder -> Path.of(folder, name).toAbsolutePath())
                .filter(file -> Files.isRegularFile(file) && Files.isExecutable(file))
                .toList();
        String missing = name + " is neither on the PATH nor in " + variable;
        assertThat(required && found.isEmpty()).as(missing).isFalse();
        assumeTrue(!found.isEmpty(), missing);
        return found.get(0).toString();
    }

    /** Waits until the server listens. */
    String url() {
        return "http://" + awaitLog(LISTENING, 1).group(1);
    }

    /** Waits until the log has had so many matches, and gives the last of them. */
    MatchResult awaitLog(Pattern line, int count) {
        await().atMost(PATIENCE).pollInterval(Duration.ofMillis(20)).untilAsserted(() -> {
            if (!process.isAlive()) {
                throw new IllegalStateException("The server ended with " + process.exitValue() + ":\n" + logEnd());
            }
            assertThat(logged(line).size()).as(() -> line + " in:\n" + logEnd()).isGreaterThanOrEqualTo(count);
        });
        return logged(line).get(count - 1);
    }

    List<MatchResult> logged(Pattern line) {
        return line.matcher(log()).results().toList();
    }

    private String logEnd() {
        String all = log();
        return all.substring(Math.max(0, all.length() - 4000));
    }

    private String log() {
        try {
            return new String(Files.readAllBytes(log), UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override
    public void close() {
        stop();
        Runtime.getRuntime().removeShutdownHook(stopOnExit);
    }

    private void stop() {
        // Ollama runs a model in a child process, which cannot be found once its parent is gone.
        List<ProcessHandle> children = process.descendants().toList();
        process.destroyForcibly();
        children.forEach(ProcessHandle::destroyForcibly);
        process.onExit().join();
    }
}
