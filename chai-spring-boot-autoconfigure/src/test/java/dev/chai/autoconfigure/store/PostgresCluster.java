package dev.chai.autoconfigure.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.springframework.util.FileSystemUtils;

/** A throw-away PostgreSQL on loopback that a test may crash, from the programs on the path or where Debian puts them. */
final class PostgresCluster implements AutoCloseable {

    private static final boolean ROOT = System.getProperty("user.name").equals("root");

    private final Path programs = findPrograms();
    private final Path data = Files.createTempDirectory("chai-postgres");
    private final int port;

    PostgresCluster() throws IOException {
        try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            port = free.getLocalPort();
        }
        if (ROOT) {
            Files.setOwner(
                    data, data.getFileSystem().getUserPrincipalLookupService().lookupPrincipalByName("postgres"));
        }
        run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync");
        start();
    }

    String url() {
        return "jdbc:postgresql://127.0.0.1:" + port + "/postgres?user=postgres";
    }

    void start() throws IOException {
        run("pg_ctl", "-l", data + "/log", "-o", "-h 127.0.0.1 -p " + port + " -k " + data, "start");
    }

    /** Stops with no checkpoint, so that the next start is a recovery. */
    void crash() throws IOException {
        run("pg_ctl", "-m", "immediate", "stop");
    }

    @Override
    public void close() throws IOException {
        if (Files.exists(data.resolve("postmaster.pid"))) {
            crash();
        }
        FileSystemUtils.deleteRecursively(data);
    }

    private void run(String program, String... arguments) throws IOException {
        List<String> command = new ArrayList<>(ROOT ? List.of("runuser", "-u", "postgres", "--") : List.of());
        command.addAll(List.of(programs.resolve(program).toString(), "-D", data.toString()));
        command.addAll(List.of(arguments));
        Process process = new ProcessBuilder(command)
                .directory(data.toFile())
                .redirectErrorStream(true)
                .start();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertThat(process.onExit().join().exitValue()).as(output).isZero();
    }

    private static Path findPrograms() {
        File[] versions = Objects.requireNonNullElse(new File("/usr/lib/postgresql").listFiles(), new File[0]);
        Optional<Path> found = Stream.concat(
                        Stream.of(System.getenv("PATH").split(File.pathSeparator, -1))
                                .map(Path::of),
                        Stream.of(versions).map(version -> version.toPath().resolve("bin")))
                .filter(folder -> Files.isExecutable(folder.resolve("initdb")))
                .findFirst();
        String missing = "PostgreSQL's initdb and pg_ctl are not installed";
        assertThat(found.isEmpty() && Boolean.getBoolean("chai.noSkips"))
                .as(missing)
                .isFalse();
        assumeTrue(found.isPresent(), missing);
        return found.orElseThrow();
    }
}
