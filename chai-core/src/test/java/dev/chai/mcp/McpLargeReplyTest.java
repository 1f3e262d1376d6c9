package dev.chai.mcp;

import static org.assertj.core.api.Assertions.assertThat;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.AppenderBase;
import dev.chai.Rig;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.slf4j.LoggerFactory;
import reactor.netty.DisposableServer;

/** Replies that cannot be read. Virtual time stands still, so no error here is a timeout. */
class McpLargeReplyTest extends McpFixture {

    @ParameterizedTest
    @EnumSource(names = {"OLDER_STDIO", "OLDER_HTTP"})
    void anUnreadableReplyFailsItsOwnCallAtOnce(Kind kind) throws Exception {
        McpServer server = connect(server(kind));
        var other = new DirectCall(server, "s_hang", "{\"onCancel\":\"result\"}");
        Rig.await(() -> !saw("\"hang\"").isEmpty());

        assertThat(call(server, "s_echo", "{\"bytes\":17000000}")).contains("may have run", "too large");
        assertThat(call(server, "s_echo", "{\"bytes\":17000000,\"events\":1}")).contains("too large");
        assertThat(call(server, "s_echo", "{\"depth\":5000}")).contains("nested too deeply");
        assertThat(call(server, "s_echo", "{\"bytes\":900000,\"events\":1}"))
                .startsWith("\"}]},\"id\":0}€\\xx")
                .hasSizeGreaterThan(900_000);

        other.stop();
        assertThat(Rig.get(other.result)).isEqualTo("late");
        assertThat(saw("\"initialize\"")).hasSize(1);
    }

    @Test
    void anErrorOnTheReadingThreadReachesEveryWaitingCall() throws Exception {
        McpServer server = connect(server(Kind.OLDER_STDIO));
        var other = new DirectCall(server, "s_hang", "{}");
        Logger log = (Logger) LoggerFactory.getLogger(McpServer.class);
        AppenderBase<ILoggingEvent> broken = new AppenderBase<>() {
            @Override
            protected void append(ILoggingEvent event) {
                if (event.getFormattedMessage().endsWith("chatter")) {
                    throw new NoClassDefFoundError("com/example/Encoder");
                }
            }
        };
        broken.start();
        log.setLevel(Level.INFO);
        log.addAppender(broken);
        opened.push(() -> {
            log.setLevel(null);
            log.detachAppender(broken);
        });

        assertThat(List.of(call(server, "s_echo", "{\"chatter\":1}"), Rig.get(Client.outcome(other))))
                .allMatch(error -> error.contains("java.lang.NoClassDefFoundError: com/example/Encoder"));
        assertThat(call(server, "s_echo", "{}")).isEqualTo("{}");
    }

    @Test
    void largeRepliesCannotExhaustASmallHeap() throws Exception {
        DisposableServer http = new ScriptedServer(false, folder.resolve("none")).listen();
        opened.push(http::disposeNow);
        Path output = folder.resolve("output");
        Process client = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-Xmx256m",
                        "-XX:TieredStopAtLevel=1",
                        "-XX:+ExitOnOutOfMemoryError",
                        "-cp",
                        System.getProperty("java.class.path"),
                        Client.class.getName(),
                        "" + http.port(),
                        folder.resolve("none").toString())
                .redirectErrorStream(true)
                .redirectOutput(output.toFile())
                .start();
        try {
            assertThat(client.waitFor(3, TimeUnit.MINUTES)).as("exited").isTrue();
            assertThat(client.exitValue()).as(Files.readString(output)).isZero();
        } finally {
            client.destroyForcibly();
        }
    }

    static final class Client {

        private static final String REFUSED = ".*(too large|no memory free).*";

        // The application's own half of the heap.
        static final byte[][] BALLAST = new byte[1280][100_000];

        public static void main(String[] args) throws Exception {
            try (McpServer http = ScriptedServer.overHttp("s", Integer.parseInt(args[0]))
                            .connect();
                    McpServer stdio = ScriptedServer.overStdio("s", false, Path.of(args[1]))
                            .connect()) {
                assertThat(beside(http, 20, "{\"bytes\":15000000}")).allMatch(text -> text.matches(REFUSED));
                assertThat(beside(http, 20, "{\"bytes\":15000000,\"events\":1}"))
                        .allMatch(text -> text.matches(REFUSED));
                assertThat(beside(http, 40, "{\"bytes\":3500000}")).allMatch(text -> text.matches("read|" + REFUSED));
                for (McpServer server : List.of(http, stdio)) {
                    assertThat(beside(server, 1, "{\"bytes\":15000000}")).allMatch(text -> text.contains("too large"));
                    assertThat(beside(server, 1, "{\"objects\":300000}")).allMatch(text -> text.contains("too large"));
                    // Near the limits, so these fail if an earlier message has kept its share.
                    assertThat(beside(server, 1, "{\"bytes\":3500000}")).containsExactly("read");
                    assertThat(beside(server, 1, "{\"objects\":45000}")).containsExactly("read");
                    assertThat(beside(server, 6, "{\"bytes\":1000000}")).containsOnly("read");
                }
            }
        }

        /** Makes equal calls at once, each beside a small one that must succeed. */
        private static List<String> beside(McpServer server, int count, String arguments) {
            List<CompletableFuture<String>> calls = Stream.generate(() -> outcome(
                                    new DirectCall(server, "s_echo", arguments))
                            .thenCombine(new DirectCall(server, "s_echo", "{}").result, (large, small) -> large))
                    .limit(count)
                    .toList();
            return calls.stream().map(CompletableFuture::join).toList();
        }

        static CompletableFuture<String> outcome(DirectCall call) {
            return call.result.handle(
                    (text, error) -> error == null ? "read" : Objects.requireNonNull(error.getMessage()));
        }
    }
}
