package dev.chai.provider;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.model.ChatModel;
import dev.chai.model.Message;
import dev.chai.model.ModelException;
import dev.chai.model.ModelRequest;
import dev.chai.test.Reply;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs the client in a JVM of its own with a 256 MB heap, which must also exit with its providers still open. */
class SmallHeapTest extends ProviderFixture {

    private static final int LARGE = 30_000_000;

    @Test
    void hostileRepliesFailAndLargeOnesPass(@TempDir Path folder) throws Exception {
        String deep = "{\"a\":" + "[".repeat(1_000_000);
        fake.respond(request -> switch (request.lastUserText()) {
            case "endless" -> Reply.endless();
            case "endless-event" -> Reply.endlessEvent();
            case "deep" -> request.streamed() ? Calls.events(deep) : Calls.body(200, deep);
            case "endless-error" -> Reply.raw(500, "application/json", "[" + "{},".repeat(LARGE / 3));
            default -> Reply.text("€" + "x".repeat(LARGE));
        });
        Path output = folder.resolve("output");
        Process client = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-Xmx256m",
                        "-XX:TieredStopAtLevel=1",
                        "-XX:+ExitOnOutOfMemoryError",
                        "-cp",
                        System.getProperty("java.class.path"),
                        Client.class.getName(),
                        fake.baseUrl())
                .redirectErrorStream(true)
                .redirectOutput(output.toFile())
                .start();
        try {
            assertThat(client.waitFor(3, TimeUnit.MINUTES)).as("exited").isTrue();
        } finally {
            client.destroyForcibly();
        }

        List<String> expected = new ArrayList<>();
        for (Protocol protocol : Calls.PROTOCOLS) {
            for (String kind : Client.kinds(protocol)) {
                String outcome = switch (kind) {
                    case "large" -> "length " + (LARGE + 1);
                    case "endless-error" -> "PROVIDER_ERROR true";
                    default -> "INVALID_REPLY false";
                };
                expected.addAll(Collections.nCopies(2, "> " + protocol.name() + " " + kind + " " + outcome));
            }
        }
        assertThat(Files.readAllLines(output))
                .filteredOn(line -> line.startsWith("> ") || line.contains("OutOfMemory"))
                .isEqualTo(expected);
    }

    static final class Client {

        /** Only the limit on content depends on the protocol. */
        static List<String> kinds(Protocol protocol) {
            return protocol.name().equals("openai-chat")
                    ? List.of("endless", "endless-event", "deep", "endless-error", "large")
                    : List.of("endless", "deep");
        }

        public static void main(String[] args) {
            for (Protocol protocol : Calls.PROTOCOLS) {
                ChatModel model = HttpProvider.builder("p", protocol)
                        .baseUrl(args[0])
                        .build()
                        .model("m");
                for (String kind : kinds(protocol)) {
                    for (boolean streamed : new boolean[] {false, true}) {
                        System.out.println("> " + protocol.name() + " " + kind + " "
                                + outcome(model, Calls.request(streamed, List.of(Message.user(kind)))));
                    }
                }
            }
        }

        private static String outcome(ChatModel model, ModelRequest request) {
            try {
                return "length "
                        + Calls.complete(model, request).message().text().length();
            } catch (ModelException e) {
                return e.reason() + " " + e.retryable();
            }
        }
    }
}
