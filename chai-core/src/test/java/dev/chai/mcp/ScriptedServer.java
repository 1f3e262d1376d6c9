package dev.chai.mcp;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.APPEND;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.netty.DisposableServer;
import reactor.netty.http.server.HttpServer;
import tools.jackson.databind.DeserializationFeature;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** A server of one protocol generation that writes each message it gets to a file. It shares no code with the SDK. */
final class ScriptedServer {

    static final String LONG_NAME = "x".repeat(80);

    private static final JsonMapper JSON = JsonMapper.builder()
            .enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS)
            .build();

    private final boolean newer;
    private final Path journal;
    volatile String session = UUID.randomUUID().toString();
    private volatile String postponed = "";

    ScriptedServer(boolean newer, Path journal) {
        this.newer = newer;
        this.journal = journal;
    }

    public static void main(String[] args) throws IOException {
        ScriptedServer server = new ScriptedServer(Boolean.parseBoolean(args[0]), Path.of(args[1]));
        System.out.println("A banner that is not JSON");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            if (line.contains("\"die\"")) {
                server.record(line);
                Runtime.getRuntime().halt(3);
            } else if (line.contains("\"pingFirst\"")) {
                System.out.println("{\"jsonrpc\":\"2.0\",\"id\":\"there\",\"method\":\"ping\"}");
            }
            String answer = server.answer(line);
            if (answer != null) {
                System.out.println(answer);
            }
        }
    }

    DisposableServer listen() {
        return HttpServer.create()
                .host("127.0.0.1")
                .handle((request, response) -> request.receive()
                        .aggregate()
                        .asString(UTF_8)
                        .defaultIfEmpty(request.method().name())
                        .flatMap(body -> {
                            var headers = request.requestHeaders();
                            if (!("Bearer " + McpServerTest.SECRET).equals(headers.get("Authorization"))) {
                                return response.status(401)
                                        .sendString(Mono.just("Bad: " + headers.get("Authorization")))
                                        .then();
                            }
                            boolean hello = body.contains("\"initialize\"");
                            if (newer
                                    ? !hello && !body.contains("\"" + headers.get("Mcp-Method") + "\"")
                                    : !hello
                                            && !(session.equals(headers.get("Mcp-Session-Id"))
                                                    && "2025-06-18".equals(headers.get("MCP-Protocol-Version")))) {
                                return response.status(404).send();
                            }
                            if (!newer) {
                                response.header("Mcp-Session-Id", session);
                            }
                            if (!body.startsWith("{")) {
                                record(body + " " + headers.get("Last-Event-ID"));
                                return response.sse()
                                        .sendString(Mono.just("data: " + postponed + "\n\n"))
                                        .then();
                            }
                            String answer = answer(body);
                            if (body.contains("\"die\"")) {
                                return response.sse()
                                        .sendString(Mono.just(": goodbye\n\n"))
                                        .then();
                            } else if (body.contains("\"later\"")) {
                                postponed = Objects.requireNonNull(answer);
                                if (body.contains("\"forget\"")) {
                                    session = "forgotten";
                                }
                                return response.sse()
                                        .sendString(Mono.just("id: 7\nretry: 1\ndata:\n\n"))
                                        .then();
                            } else if (answer != null) {
                                return response.status(newer && hello ? 400 : 200)
                                        .header("Content-Type", "application/json")
                                        .sendString(Mono.just(answer), UTF_8)
                                        .then();
                            } else if (body.contains("\"hang\"")) {
                                response.withConnection(open -> open.onDispose(() -> record("connection closed")));
                                return response.sse().sendString(Flux.never()).then();
                            }
                            return response.status(202).send();
                        }))
                .bindNow();
    }

    private @Nullable String answer(String text) {
        record(text);
        JsonNode message = JSON.readTree(text);
        JsonNode params = message.path("params");
        if (!message.has("id") || !message.has("method") || text.contains("\"hang\"")) {
            return null;
        }
        Object result = newer != params.path("_meta").has("io.modelcontextprotocol/protocolVersion")
                ? null
                : switch (message.get("method").asString()) {
                    case "initialize" -> Map.of("protocolVersion", "2025-06-18", "capabilities", Map.of());
                    case "server/discover" ->
                        Map.of("supportedVersions", List.of("2026-07-28"), "capabilities", Map.of());
                    case "tools/list" ->
                        params.has("cursor")
                                ? Map.of("tools", tools("a.b", "a/b", "a_b", LONG_NAME + 1, LONG_NAME + 2))
                                : Map.of("tools", tools("echo", "give", "hang", "die"), "nextCursor", "more");
                    case "tools/call" ->
                        params.get("name").asString().equals("give")
                                ? params.get("arguments")
                                : Map.of(
                                        "content",
                                        List.of(Map.of(
                                                "type",
                                                "text",
                                                "text",
                                                params.get("arguments").toString())));
                    default -> Map.of();
                };
        Object error = Map.of("code", -32601, "message", "Wrong generation");
        return JSON.writeValueAsString(Map.of(
                "jsonrpc",
                "2.0",
                "id",
                message.get("id"),
                result == null ? "error" : "result",
                result == null ? error : result));
    }

    private static List<?> tools(String... names) {
        return Stream.of(names)
                .map(name -> Map.of("name", name, "inputSchema", Map.of("type", "object")))
                .toList();
    }

    private synchronized void record(String line) {
        try {
            if (Files.exists(journal)) {
                Files.writeString(journal, line + "\n", APPEND);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
