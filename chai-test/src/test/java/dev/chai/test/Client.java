package dev.chai.test;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.List;
import tools.jackson.databind.JsonNode;

/** Talks to a FakeProvider over the JDK's client or a bare socket. Bodies are written with ' for ". */
record Client(FakeProvider fake) {

    private static final HttpClient HTTP =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    HttpResponse<String> post(String path, String body, String... betas) throws IOException, InterruptedException {
        HttpRequest.Builder builder = HttpRequest.newBuilder(URI.create(fake.baseUrl() + path));
        List.of(betas).forEach(beta -> builder.header("anthropic-beta", beta));
        HttpRequest request = builder.timeout(Duration.ofSeconds(60))
                .header("authorization", "Bearer sk-test")
                .header("anthropic-version", "2023-06-01")
                .POST(HttpRequest.BodyPublishers.ofString(body.replace('\'', '"')))
                .build();
        return HTTP.send(request, HttpResponse.BodyHandlers.ofString());
    }

    Socket open(String path, String body) throws IOException {
        Socket socket = new Socket(
                InetAddress.getLoopbackAddress(), URI.create(fake.baseUrl()).getPort());
        socket.setSoTimeout(20_000);
        send(socket, path, body);
        return socket;
    }

    static void send(Socket socket, String path, String body) throws IOException {
        String head = "POST " + path + " HTTP/1.1\r\nanthropic-version: 2023-06-01\r\ncontent-length: " + body.length();
        socket.getOutputStream().write((head + "\r\n\r\n" + body.replace('\'', '"')).getBytes(UTF_8));
    }

    static String readUntil(Socket socket, String end) throws IOException {
        StringBuilder text = new StringBuilder();
        while (text.indexOf(end, Math.max(0, text.length() - end.length())) < 0) {
            int next = socket.getInputStream().read();
            if (next < 0) {
                throw new AssertionError("Closed before '" + end + "' in: " + text);
            }
            text.append((char) next);
        }
        return text.toString();
    }

    static JsonNode json(String text) {
        return Json.parse(text.getBytes(UTF_8));
    }

    static List<JsonNode> events(String stream) {
        return stream.lines()
                .filter(line -> line.startsWith("data: {"))
                .map(line -> json(line.substring(6)))
                .toList();
    }
}
