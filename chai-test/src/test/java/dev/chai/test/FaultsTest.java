package dev.chai.test;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class FaultsTest {

    private static final Reply WORDS = Reply.text("first", "second");
    private static final Duration TICK = Duration.ofMillis(1);

    @AutoClose
    private final FakeProvider fake = FakeProvider.start();

    private final Client client = new Client(fake);

    private Socket open(Wire wire, boolean stream, Reply reply) throws IOException {
        fake.script(reply);
        return client.open(wire.path(stream), wire.body(stream));
    }

    private static String read(Socket socket, int bytes) throws IOException {
        byte[] read = socket.getInputStream().readNBytes(bytes);
        assertThat(read.length).isEqualTo(bytes);
        return new String(read, StandardCharsets.UTF_8);
    }

    private static void assertReset(Socket socket) {
        assertThatThrownBy(() -> socket.getInputStream().readAllBytes()).isInstanceOf(SocketException.class);
    }

    @ParameterizedTest
    @EnumSource
    void dripsEndProperlyAndCutsDoNot(Wire wire) throws Exception {
        fake.script(WORDS.drip(TICK), WORDS.drip(TICK), WORDS.cutAfter(1), WORDS.cutAfter(9), WORDS.cutAfter(1));

        assertThat(wire.post(client, true).body()).contains("first", "second", wire.endMarker);
        assertThat(Client.json(wire.post(client, false).body()).toString()).contains("firstsecond");
        assertThat(wire.post(client, true).body()).contains("first").doesNotContain("second", wire.endMarker);
        assertThat(wire.post(client, true).body()).contains("second").doesNotContain(wire.endMarker);
        assertThat(wire.post(client, false).body())
                .startsWith("{")
                .matches(b -> Client.json(b).isMissingNode());
    }

    @ParameterizedTest
    @EnumSource
    void reportsOverloadInsideA200(Wire wire) throws Exception {
        fake.script(WORDS.errorAfter(1), WORDS.errorAfter(1));
        HttpResponse<String> streamed = wire.post(client, true);
        HttpResponse<String> plain = wire.post(client, false);

        assertThat(streamed.statusCode()).isEqualTo(plain.statusCode()).isEqualTo(200);
        assertThat(streamed.body()).containsSubsequence("first", "overloaded").doesNotContain("second");
        assertThat(Client.json(plain.body()).path("error").toString()).contains("overloaded");
    }

    @ParameterizedTest
    @EnumSource
    void streamsGoOnUntilTheClientCloses(Wire wire) throws Exception {
        try (Socket pinging = open(wire, true, WORDS.pingAfter(1, TICK));
                Socket dripping = afterRequest(0, wire, WORDS.dripForever(TICK));
                Socket endless = afterRequest(1, wire, Reply.endless());
                Socket event = afterRequest(2, wire, Reply.endlessEvent())) {
            Client.readUntil(pinging, "first");
            assertThat(read(pinging, 500)).containsAnyOf("keep-alive", "ping").doesNotContain("second");
            for (int i = 0; i < 5; i++) {
                assertThat(Client.readUntil(dripping, "second")).doesNotContain(wire.endMarker);
            }
            assertThat(read(endless, 500_000).substring(490_000).contains("data: "))
                    .isTrue();
            assertThat(read(event, 500_000).substring(10_000).contains("data: "))
                    .isFalse();
            assertThat(fake.openCalls()).isEqualTo(4);
        }
        fake.requests().forEach(ReceivedRequest::awaitClientClose);
        assertThat(fake.openCalls()).isZero();
    }

    private Socket afterRequest(int index, Wire wire, Reply reply) throws IOException {
        fake.awaitRequest(index);
        return open(wire, true, reply);
    }

    @Test
    void plainBodiesCanGoOnForEver() throws Exception {
        try (Socket socket = open(Wire.CHAT, false, Reply.endless())) {
            assertThat(read(socket, 500_000).substring(499_000))
                    .contains("and so on")
                    .doesNotContain("}");
        }
        try (Socket socket = open(Wire.CHAT, false, Reply.status(500).dripForever(TICK))) {
            assertThat(read(socket, 600)).startsWith("HTTP/1.1 500").contains("1\r\n \r\n");
        }
    }

    @Test
    void anErrorBodyCanStall() throws Exception {
        try (Socket socket = open(
                Wire.CHAT,
                true,
                Reply.status(503).withHeader("retry-after", "7").stallAfter(0))) {
            assertThat(Client.readUntil(socket, "{\"error\"")).contains("503", "retry-after: 7");
            socket.setSoTimeout(100);
            assertThatThrownBy(() -> Client.readUntil(socket, "}")).isInstanceOf(SocketTimeoutException.class);
            assertThat(fake.openCalls()).isOne();
        }
    }

    @Test
    void resetsAtOnceOrAfterSomeDeltas() throws Exception {
        try (Socket socket = open(Wire.CHAT, true, Reply.reset())) {
            assertThatThrownBy(() -> socket.getInputStream().read()).isInstanceOf(SocketException.class);
        }
        try (Socket socket = open(Wire.CHAT, true, WORDS.resetAfter(1))) {
            Client.readUntil(socket, "first");
            assertReset(socket);
        }
        assertThat(fake.requests()).hasSize(2).noneMatch(ReceivedRequest::clientClosed);
    }

    @Test
    void aStaleConnectionUsesUpNoReply() throws Exception {
        try (Socket socket = open(Wire.CHAT, true, WORDS.thenResetOnReuse())) {
            Client.readUntil(socket, "\r\n0\r\n\r\n");
            fake.script(Reply.text("fresh"));
            Client.send(socket, Wire.CHAT.path(false), Wire.CHAT.body(false));
            assertReset(socket);
        }
        assertThat(Wire.CHAT.post(client, false).body()).contains("fresh");
        assertThat(fake.requestCount()).isEqualTo(2);
    }

    @Test
    void splitsRawBytesIntoChunks() throws Exception {
        try (Socket socket =
                open(Wire.CHAT, true, Reply.raw(200, "text/plain", "abcdef").splitAt(4, 1, 0, 99))) {
            Client.readUntil(socket, "\r\n\r\n");
            assertThat(Client.readUntil(socket, "0\r\n\r\n")).isEqualTo("1\r\na\r\n3\r\nbcd\r\n2\r\nef\r\n0\r\n\r\n");
        }
    }
}
