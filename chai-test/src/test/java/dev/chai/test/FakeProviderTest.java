package dev.chai.test;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import java.net.Socket;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class FakeProviderTest {

    private static final String PATH = "/chat/completions";
    private static final String HELLO = saying("Hello");

    @AutoClose
    private final FakeProvider fake = FakeProvider.start();

    private final Client client = new Client(fake);

    private static String saying(String text) {
        return "{'model':'m','messages':[{'role':'user','content':'" + text + "'}]}";
    }

    @Test
    void playsTheScriptAndThenTheFunction() throws Exception {
        fake.respond(request -> Reply.text("You said ", request.lastUserText())).script(Reply.text("One"));

        assertThat(client.post("/any/prefix" + PATH + "?v=1", HELLO).body()).contains("\"One\"");
        assertThat(client.post(PATH, HELLO).body()).contains("You said Hello");
        assertThat(fake.awaitRequest(0).path()).isEqualTo("/v1/any/prefix/chat/completions?v=1");
        assertThat(fake.awaitRequest(0).header("Authorization")).isEqualTo("Bearer sk-test");
        assertThat(fake.openCalls()).isZero();
        fake.verify();
    }

    @Test
    void verifyNamesEverythingThatWentWrong() throws Exception {
        HttpResponse<String> usedUp = client.post(PATH, HELLO);
        fake.script(Reply.toolCall("lookup", "{}"));

        assertThat(usedUp.statusCode()).isEqualTo(400);
        assertThat(usedUp.body()).contains("script is used up");
        assertThat(client.post(PATH, "not JSON").statusCode()).isEqualTo(400);
        assertThat(client.post("/embeddings", HELLO).statusCode()).isEqualTo(404);
        assertThatThrownBy(fake::verify).isInstanceOf(AssertionError.class).hasMessage("""
                FakeProvider's script did not run as written (requests received: 2):
                  - Request 0 (openai-chat request for 'm' ending with "Hello") had no reply: \
                FakeProvider's script is used up.
                  - Request 1 (openai-chat request for '' ending with "") was rejected as invalid: \
                The body is not a JSON object, or repeats a field.
                  - No protocol has the endpoint POST /v1/embeddings
                  - Reply left over: call lookup({})""");
    }

    @Test
    void aFailingFunctionFailsVerify() throws Exception {
        AssertionError failure = new AssertionError("wrong prompt");
        fake.respond(request -> {
            throw failure;
        });

        assertThat(client.post(PATH, HELLO).statusCode()).isEqualTo(400);
        assertThatThrownBy(fake::verify).hasMessageContaining("wrong prompt").hasCause(failure);
    }

    @Test
    void reportsWhenTheClientCloses() throws Exception {
        fake.script(Reply.hang());
        ReceivedRequest request;
        try (Socket socket = client.open(PATH, HELLO)) {
            request = fake.awaitRequest(0);
            assertThat(request.remotePort()).isEqualTo(socket.getLocalPort());
            assertThat(request.clientClosed()).isFalse();
            assertThat(fake.openCalls()).isOne();
        }
        request.awaitClientClose();
        assertThat(fake.openCalls()).isZero();
        assertThat(fake.openConnections()).isZero();
    }

    @Test
    void resetForgetsEverythingAndEndsOpenCalls() throws Exception {
        fake.script(Reply.hang(), Reply.text("left over"));
        try (Socket socket = client.open(PATH, HELLO)) {
            ReceivedRequest request = fake.awaitRequest(0);
            fake.reset();

            assertThat(fake.openCalls()).isZero();
            assertThat(socket.getInputStream().read()).isEqualTo(-1);
            assertThatThrownBy(request::awaitClientClose).hasMessageContaining("FakeProvider closed it first");
        }
        assertThat(fake.requestCount()).isZero();
        fake.verify();
    }

    @Test
    void holdsManyCallsOnALatch() throws Exception {
        CompletableFuture<Void> latch = new CompletableFuture<>();
        fake.respond(request -> Reply.text("released").after(latch).after(Duration.ofMillis(1)));
        List<Socket> sockets = new ArrayList<>();
        for (int i = 0; i < 200; i++) {
            sockets.add(client.open(PATH, HELLO));
        }
        await().until(() -> fake.openCalls() == 200);
        assertThat(sockets.get(0).getInputStream().available()).isZero();

        latch.complete(null);
        for (Socket socket : sockets) {
            try (socket) {
                assertThat(Client.readUntil(socket, "\r\n")).contains("200 OK");
            }
        }
        await().until(() -> fake.openConnections() == 0);
    }

    @Test
    void keepsABoundedNumberOfRequests() throws Exception {
        fake.respond(request -> Reply.raw(200, "text/plain", "done"));
        try (Socket socket = client.open(PATH, HELLO)) {
            for (int i = 1; i <= 1001; i++) {
                Client.readUntil(socket, "done");
                Client.send(socket, PATH, saying("n" + i));
            }
            assertThat(fake.awaitRequest(1001).lastUserText()).isEqualTo("n1001");
        }
        assertThat(fake.requestCount()).isEqualTo(1002);
        assertThat(fake.requests()).hasSize(1000);
        assertThatThrownBy(() -> fake.awaitRequest(1)).hasMessageContaining("no longer kept");
    }

    @Test
    void takesAHugeRequestAndKeepsOnlyThat() throws Exception {
        fake.respond(request -> Reply.text("length " + request.lastUserText().length()));
        client.post(PATH, HELLO);

        assertThat(client.post(PATH, saying("x".repeat(40_000_000))).body()).contains("length 40000000");
        assertThat(fake.requests()).hasSize(1);
    }

    @Test
    void refusesRepliesThatMakeNoSense() {
        assertThatThrownBy(() -> Reply.status(500).andText("x")).hasMessageContaining("this is status 500");
        assertThatThrownBy(() -> Reply.status(99)).hasMessageContaining("from 200 to 599");
        assertThatThrownBy(() -> Reply.text("x").cutAfter(-1)).hasMessageContaining("negative");
        assertThatThrownBy(() -> Reply.text("x").withHeader("a", "b\r\nc: d"))
                .isInstanceOf(IllegalArgumentException.class);
    }
}
