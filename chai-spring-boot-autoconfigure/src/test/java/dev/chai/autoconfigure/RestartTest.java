package dev.chai.autoconfigure;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.test.FakeProvider;
import dev.chai.test.ReceivedRequest;
import dev.chai.test.Reply;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.Collectors;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** In a JVM of its own, because the first application to use Chai is the one that a static field would keep. */
class RestartTest {

    private static final String LINE = "{\"size\":\"SMALL\",\"quantity\":1}";

    @AutoClose
    final FakeProvider fake = FakeProvider.start();

    @Test
    void restartsLeaveNoClassLoaderBehind(@TempDir Path folder) throws Exception {
        fake.respond(RestartTest::reply);
        Path output = folder.resolve("output");
        Process process = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-XX:TieredStopAtLevel=1",
                        "-XX:+UseSerialGC",
                        "-Xmx256m",
                        // A soft reference counts as holding: in a real heap it lasts for hours.
                        "-XX:SoftRefLRUPolicyMSPerMB=1000000",
                        "-cp",
                        withoutJackson2(System.getProperty("java.class.path")),
                        Restarts.class.getName(),
                        fake.baseUrl())
                .redirectErrorStream(true)
                .redirectOutput(output.toFile())
                .start();
        try {
            assertThat(process.waitFor(3, MINUTES)).isTrue();
        } finally {
            process.destroyForcibly();
        }

        assertThat(Files.readString(output)).contains("Loaders held: 0");
        assertThat(fake.requests().stream()
                        .flatMap(request -> request.latestToolResults().stream())
                        .map(result -> result.content()))
                .containsOnly(
                        LINE,
                        "[{\"lines\":[" + LINE + "],\"card\":\"****\"}]",
                        "[{\"lines\":[" + LINE + "],\"card\":{\"number\":\"4111\"}}]")
                .hasSize(Restarts.COUNT * 2 * 3);
    }

    /** Most applications have none, so this also shows that Chai needs none. */
    private static String withoutJackson2(String classPath) {
        return Arrays.stream(classPath.split(File.pathSeparator))
                .filter(jar -> !jar.matches(".*jackson-(databind|core)-2\\..*"))
                .collect(Collectors.joining(File.pathSeparator));
    }

    private static Reply reply(ReceivedRequest request) {
        if (request.lastUserText().equals("list")) {
            return Reply.text("{\"value\":[" + LINE + "]}");
        } else if (!request.lastUserText().equals("tools")) {
            return Reply.text(LINE);
        }
        return switch (request.toolResults().size()) {
            case 0 -> Reply.toolCall("order", "{\"line\":" + LINE + "}");
            case 1 -> Reply.toolCall("later", "{\"line\":" + LINE + "}");
            case 2 -> Reply.toolCall("echo", LINE);
            default -> Reply.text(LINE);
        };
    }
}
