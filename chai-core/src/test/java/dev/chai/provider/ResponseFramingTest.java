package dev.chai.provider;

import static dev.chai.provider.Calls.complete;
import static dev.chai.provider.Calls.failure;
import static dev.chai.provider.Calls.hello;
import static dev.chai.provider.RawServer.write;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.chai.Rig;
import dev.chai.View;
import dev.chai.model.ChatModel;
import dev.chai.model.FailureReason;
import dev.chai.model.ModelEvent;
import dev.chai.model.ModelException;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.Socket;
import java.time.Duration;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.stream.Collectors;
import java.util.zip.Deflater;
import java.util.zip.DeflaterOutputStream;
import java.util.zip.GZIPOutputStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import reactor.test.StepVerifier;

/** What gateways do to a response on its way: they compress it, and send interim responses before it. */
class ResponseFramingTest extends ProviderFixture {

    private static final String JSON = "application/json";
    private static final String EVENTS = "text/event-stream";
    private static final String DONE = "data: [DONE]\n\n";

    @AutoClose
    final RawServer server = new RawServer();

    @ParameterizedTest
    @ValueSource(strings = {"gzip", "X-Gzip", "deflate", "raw deflate"})
    void aCompressedReplyIsReadAndItsConnectionKept(String format) {
        String text = new Random(1).ints(50_000).mapToObj(n -> "ü" + n % 999).collect(Collectors.joining());
        ChatModel model = model(1_000_000);

        server.respond(client -> send(client, 200, JSON, format, compress(format, plain(text))));
        assertThat(complete(model, hello(false)).message().text()).isEqualTo(text);
        for (String type : new String[] {EVENTS, JSON}) {
            server.respond(client -> send(client, 200, type, format, compress(format, delta(text) + DONE)));
            assertThat(complete(model, hello(true)).message().text()).isEqualTo(text);
        }

        assertThat(server.connections).hasSize(1);
        assertThat(server.heads.get(0)).doesNotContainIgnoringCase("accept-encoding");
    }

    @ParameterizedTest
    @ValueSource(strings = {"gzip", "deflate", "raw deflate"})
    void eachDeltaArrivesBeforeTheNextIsSent(String format) {
        Semaphore seen = new Semaphore(0);
        server.respond(client -> {
            try (OutputStream out = stream(client, EVENTS, format)) {
                for (int i = 1; i <= 100; i++) {
                    flush(out, delta("x".repeat(i * i)));
                    seen.acquire();
                }
                flush(out, DONE);
            }
        });

        StepVerifier.create(model(1_000_000).call(hello(true)).doOnNext(event -> seen.release()))
                .expectNextCount(100)
                .expectNextMatches(ModelEvent.Completed.class::isInstance)
                .expectComplete()
                .verify(Calls.PATIENCE);
    }

    @Test
    void gzipMayComeAsOneMemberForEachEvent() {
        server.respond(client -> {
            ByteArrayOutputStream members = new ByteArrayOutputStream();
            for (String event : new String[] {delta("a"), delta("b"), DONE}) {
                members.write(compress("gzip", event));
            }
            send(client, 200, EVENTS, "gzip", members.toByteArray());
        });

        assertThat(complete(model(1000), hello(true)).message().text()).isEqualTo("ab");
    }

    @ParameterizedTest
    @CsvSource({"application/json, false", "text/event-stream, false", "text/event-stream, true"})
    void anEndlessReplyThatCompressesWellStopsAtTheLimit(String type, boolean asDeltas) {
        server.respond(client -> {
            OutputStream out = stream(client, type, "gzip");
            flush(out, type.equals(JSON) ? "{" : asDeltas ? "" : "data: ");
            while (true) {
                flush(out, asDeltas ? delta("x".repeat(10)).repeat(20_000) : " ".repeat(4_000_000));
            }
        });

        assertThat(failure(model(100_000), hello(true)))
                .hasMessage("p:m: The reply is larger than max-reply-size, which is 100000 bytes");
        awaitClose();
    }

    @Test
    void aSlowSubscriberHoldsInflationBack() throws IOException {
        byte[] body = compress("gzip", delta("x").repeat(200_000));
        server.respond(client -> {
            write(client, head(200, EVENTS, "gzip") + "\r\n");
            client.getOutputStream().write(body);
        });

        // Inflating all that has arrived would pass the limit, and close the connection.
        StepVerifier.create(model(50_000).call(hello(true)), 1)
                .expectNextCount(1)
                .expectNoEvent(Duration.ofMillis(300))
                .then(() -> assertThat(server.connections.get(0).isClosed()).isFalse())
                .thenRequest(Long.MAX_VALUE)
                .thenConsumeWhile(event -> true)
                .expectErrorMessage("p:m: The reply is larger than max-reply-size, which is 50000 bytes")
                .verify(Calls.PATIENCE);
        awaitClose();
    }

    @Test
    void aCompressedErrorIsClassified() {
        String error = Calls.json("{'error':{'code':'insufficient_quota','message':'No credit'}}");
        server.respond(client -> send(client, 429, JSON, "gzip", compress("gzip", error)));
        assertThat(failure(model(1000), hello(false)))
                .hasMessageContaining("No credit")
                .matches(e -> e.reason() == FailureReason.QUOTA_EXHAUSTED);

        server.respond(client -> send(client, 503, JSON, "br", new byte[] {1, 2, 3}));
        assertThat(failure(model(1000), hello(false)).reason()).isEqualTo(FailureReason.PROVIDER_ERROR);
    }

    @Test
    void aBodyThatCannotBeInflatedSaysWhy() throws IOException {
        ChatModel model = model(1000);
        server.respond(client -> send(client, 200, JSON, "gzip", plain("ok").getBytes(UTF_8)));
        assertThat(failure(model, hello(false)))
                .hasMessageContaining("not valid gzip")
                .matches(e -> e.reason() == FailureReason.INVALID_REPLY);

        server.respond(client -> send(client, 200, JSON, "br", new byte[] {1, 2, 3}));
        assertThat(failure(model, hello(false))).hasMessageContaining("compressed with br");

        byte[] whole = compress("gzip", plain("ok"));
        server.respond(client -> send(client, 200, JSON, "gzip", Arrays.copyOf(whole, whole.length / 2)));
        assertThat(failure(model, hello(false)))
                .hasMessageContaining("ended before it was complete")
                .matches(ModelException::retryable);

        server.respond(client -> send(client, 200, JSON, "identity", plain("ok").getBytes(UTF_8)));
        assertThat(complete(model, hello(false)).message().text()).isEqualTo("ok");
    }

    @ParameterizedTest
    @ValueSource(ints = {100, 102, 103, 199})
    void interimResponsesAreSkipped(int status) {
        String interim = "HTTP/1.1 " + status + " Wait\r\nx-request-id: early\r\n\r\n";
        ChatModel model = model(1000);

        server.respond(client -> {
            write(client, interim + interim);
            send(client, 200, JSON, "identity", plain("ok").getBytes(UTF_8));
        });
        ModelEvent.Completed reply = complete(model, hello(false));
        server.respond(client -> {
            // More than one read of the socket takes.
            write(client, interim.repeat(5000));
            send(client, 200, EVENTS, "gzip", compress("gzip", delta("ok") + DONE));
        });

        assertThat(reply.message().text()).isEqualTo("ok");
        assertThat(reply.requestId()).isNull();
        assertThat(complete(model, hello(true)).message().text()).isEqualTo("ok");
        assertThat(server.connections).hasSize(1);
    }

    @ParameterizedTest
    @ValueSource(strings = {"interim", "stalled gzip", "endless gzip"})
    void aModelTimeoutClosesTheConnection(String stage) throws Exception {
        CountDownLatch sent = new CountDownLatch(1);
        server.respond(client -> {
            if (stage.equals("interim")) {
                write(client, "HTTP/1.1 103 Early Hints\r\n\r\n");
                sent.countDown();
                return;
            }
            OutputStream out = stream(client, EVENTS, "gzip");
            do {
                flush(out, ": ping\n\n".repeat(500_000));
                sent.countDown();
            } while (stage.equals("endless gzip"));
        });
        try (Rig rig = new Rig()) {
            var run = View.STREAM.start(
                    rig.agent()
                            .model(model(100_000))
                            .modelTimeout(Duration.ofSeconds(5))
                            .build(),
                    "Go");
            sent.await();

            rig.pass(5000);

            assertThat(Rig.failure(run)).hasMessageContaining("Model call timed out");
            awaitClose();
        }
    }

    private ChatModel model(int maxReplySize) {
        return provider(builder -> builder.baseUrl("http://" + server.authority() + "/v1")
                        .maxConnections(1)
                        .maxReplySize(maxReplySize))
                .model("m");
    }

    private void awaitClose() {
        await().until(() -> server.connections.get(0).isClosed());
    }

    private static String plain(String text) {
        return Calls.json("{'choices':[{'message':{'content':'" + text + "'}}]}");
    }

    private static String delta(String text) {
        return Calls.json("data: {'choices':[{'delta':{'content':'" + text + "'}}]}\n\n");
    }

    private static String head(int status, String type, String format) {
        return "HTTP/1.1 " + status + " X\r\ncontent-type: " + type + "\r\ncontent-encoding: "
                + format.replace("raw ", "") + "\r\n";
    }

    private static void send(Socket client, int status, String type, String format, byte[] body) throws IOException {
        String length = "content-length: " + body.length + "\r\n\r\n";
        write(client, head(status, type, format) + length + new String(body, ISO_8859_1));
    }

    /** Starts a response that ends with its connection. */
    private static OutputStream stream(Socket client, String type, String format) throws IOException {
        write(client, head(200, type, format) + "\r\n");
        return compressor(format, client.getOutputStream());
    }

    private static void flush(OutputStream out, String text) throws IOException {
        out.write(text.getBytes(UTF_8));
        out.flush();
    }

    private static byte[] compress(String format, String text) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (OutputStream out = compressor(format, bytes)) {
            out.write(text.getBytes(UTF_8));
        }
        return bytes.toByteArray();
    }

    private static OutputStream compressor(String format, OutputStream out) throws IOException {
        return format.endsWith("deflate")
                ? new DeflaterOutputStream(out, new Deflater(6, format.startsWith("raw")), true)
                : new GZIPOutputStream(out, true);
    }
}
