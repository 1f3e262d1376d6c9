package dev.chai.benchmarks;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.chai.test.FakeProvider;
import dev.chai.test.Reply;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/** Whole HTTP responses. The first request of each kind is checked and answered by {@link FakeProvider}. */
final class Replies {

    private final FakeProvider fake = FakeProvider.start();
    private final HttpClient http =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private final Map<String, List<ByteBuf>> recorded = new HashMap<>();

    /** The pieces of the reply to a request that has this many tool results since its question. */
    List<ByteBuf> get(Job job, String path, int results, Supplier<byte[]> body)
            throws IOException, InterruptedException {
        List<ByteBuf> known = recorded.get(results + path);
        if (known != null) {
            return known;
        }
        fake.reset();
        fake.script(reply(job, results));
        HttpResponse<String> response = http.send(
                HttpRequest.newBuilder(URI.create(fake.baseUrl() + path))
                        .header("content-type", "application/json")
                        .header("anthropic-version", "2023-06-01")
                        .POST(HttpRequest.BodyPublishers.ofByteArray(body.get()))
                        .build(),
                HttpResponse.BodyHandlers.ofString());
        fake.verify();
        List<ByteBuf> pieces = job.streamed()
                ? stream(response.body(), job.has("paceMillis"))
                : List.of(plain("application/json", response.body()));
        recorded.put(results + path, pieces);
        return pieces;
    }

    static ByteBuf plain(String type, String body) {
        return bytes("HTTP/1.1 200 OK\r\ncontent-type: " + type + "\r\nx-request-id: req_1\r\ncontent-length: "
                + body.getBytes(UTF_8).length + "\r\n\r\n" + body);
    }

    private static Reply reply(Job job, int results) {
        if (results == job.toolCalls()) {
            return Reply.text(job.answer().toArray(String[]::new));
        }
        if (results > job.toolCalls() || results % job.number("calls", 1) != 0) {
            return Reply.text("Wrong number of tool results: " + results);
        }
        Reply reply = Reply.toolCall("lookupOrder", "{\"id\":\"A-0\"}");
        for (int i = 1; i < job.number("calls", 1); i++) {
            reply = reply.andToolCall("lookupOrder", "{\"id\":\"A-" + i + "\"}");
        }
        return reply;
    }

    private static List<ByteBuf> stream(String events, boolean paced) {
        List<String> pieces = new ArrayList<>();
        String head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
        for (String chunk : paced ? events.split("(?<=\n\n)") : new String[] {events}) {
            pieces.add((pieces.isEmpty() ? head : "") + Integer.toHexString(chunk.getBytes(UTF_8).length) + "\r\n"
                    + chunk + "\r\n");
        }
        pieces.add(pieces.remove(pieces.size() - 1) + "0\r\n\r\n");
        return pieces.stream().map(Replies::bytes).toList();
    }

    private static ByteBuf bytes(String text) {
        byte[] bytes = text.getBytes(UTF_8);
        return Unpooled.directBuffer(bytes.length).writeBytes(bytes);
    }
}
