package dev.chai.mcp;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.APPEND;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;
import reactor.core.publisher.Sinks;
import reactor.netty.DisposableServer;
import reactor.netty.http.server.HttpServer;
import reactor.netty.resources.LoopResources;
import tools.jackson.databind.DeserializationFeature;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/**
 * A server of one protocol generation that writes each message it gets to a file, if that exists. It shares no code with
 * the SDK. Its tools echo their arguments, except that {@code give} makes them the whole result, {@code hang} never
 * answers and {@code die} ends the connection. Some arguments change what a tool does:
 *
 * <ul>
 *   <li>{@code hang}: as the tool does. With {@code "onCancel"} it answers its cancellation, with a {@code "result"} or
 *       with the {@code "error"} that some servers acknowledge one with.
 *   <li>{@code bytes}, {@code objects}, {@code depth}: a result of that size, with the message's id after it.
 *   <li>{@code events}: over HTTP, the result comes as a server-sent event.
 *   <li>{@code followUp}: it first asks the client to call again.
 * </ul>
 */
public final class ScriptedServer {

    /** Over HTTP, each request must have this as a bearer token. */
    public static final String SECRET = "s3cret-t0ken";

    static final String FIRST_PAGE = "no cursor";
    static final String LONG_NAME = "x".repeat(80);

    private static final JsonMapper JSON = JsonMapper.builder()
            .enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS)
            .build();

    // Not the global loops, which a test blocks.
    private static final class Loop {
        static final LoopResources OWN = LoopResources.create("scripted-mcp", 1, true);
    }

    private final Map<String, Runnable> onCancel = new ConcurrentHashMap<>();
    final AtomicInteger connections = new AtomicInteger();
    private final boolean newer;
    private final Path journal;
    volatile String session = UUID.randomUUID().toString();
    private volatile String postponed = "";

    /** The page for each cursor, or null to refuse it. */
    volatile Function<String, @Nullable Object> pages = cursor -> cursor.equals(FIRST_PAGE)
            ? Map.of("tools", tools("echo", "give", "hang", "die", "read", "put"), "nextCursor", "more")
            : Map.of("tools", tools("a.b", "a/b", "a_b", LONG_NAME + 1, LONG_NAME + 2));

    public ScriptedServer(boolean newer, Path journal) {
        this.newer = newer;
        this.journal = journal;
    }

    /** Describes a server that is this class, in a process of its own. */
    public static McpServer.Builder overStdio(String name, boolean newer, Path journal) {
        return McpServer.builder(name)
                .command(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-XX:TieredStopAtLevel=1",
                        "-cp",
                        System.getProperty("java.class.path"),
                        ScriptedServer.class.getName(),
                        "" + newer,
                        "" + journal);
    }

    /** Describes a server that {@link #listen} has started. */
    public static McpServer.Builder overHttp(String name, int port) {
        return McpServer.builder(name)
                .url("http://127.0.0.1:" + port + "/mcp")
                .header("Authorization", "Bearer " + SECRET);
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
            } else if (line.contains("\"chatter\"")) {
                System.out.println("chatter");
            }
            String answer = server.answer(line, System.out::println);
            if (answer != null) {
                System.out.println(answer);
            }
        }
    }

    public DisposableServer listen() {
        return HttpServer.create()
                .runOn(Loop.OWN)
                .doOnChannelInit((observer, channel, address) -> connections.incrementAndGet())
                .host("127.0.0.1")
                .handle((request, response) -> request.receive()
                        .aggregate()
                        .asString(UTF_8)
                        .defaultIfEmpty(request.method().name())
                        .flatMap(body -> {
                            var headers = request.requestHeaders();
                            if (!("Bearer " + SECRET).equals(headers.get("Authorization"))) {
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
                            Sinks.One<String> late = Sinks.one();
                            String answer = answer(body, late::tryEmitValue);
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
                            } else if (answer != null && body.contains("\"events\"")) {
                                String stream = "\uFEFFevent: other\r\ndata: no\r\n\r\n: comment\r\ndata: {\r\ndata:"
                                        + answer.substring(1) + "\r\n\r\n";
                                return response.sse()
                                        .sendString(Mono.just(stream), UTF_8)
                                        .then();
                            } else if (answer != null) {
                                return response.status(newer && hello ? 400 : 200)
                                        .header("Content-Type", "application/json")
                                        .sendString(Mono.just(answer), UTF_8)
                                        .then();
                            } else if (body.contains("\"hang\"")) {
                                response.withConnection(open -> open.onDispose(() -> record("connection closed")));
                                return response.sse()
                                        .sendString(late.asMono()
                                                .map(text -> "data: " + text + "\n\n")
                                                .flux())
                                        .then();
                            }
                            return response.status(202).send();
                        }))
                .bindNow();
    }

    private @Nullable String answer(String text, Consumer<String> late) {
        record(text);
        JsonNode message = JSON.readTree(text);
        JsonNode params = message.path("params");
        JsonNode arguments = params.path("arguments");
        String end = ",\"jsonrpc\":\"2.0\",\"id\":" + message.path("id") + "}";
        if (arguments.has("onCancel")) {
            String reply = arguments.get("onCancel").asString().equals("result")
                    ? "{\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"late\"}]}"
                    : "{\"error\":{\"code\":0,\"message\":\"Request cancelled\"}";
            onCancel.put(message.get("id").toString(), () -> late.accept(reply + end));
        }
        Runnable cancelled = onCancel.remove(params.path("requestId").toString());
        if (cancelled != null) {
            cancelled.run();
        }
        if (!message.has("id") || !message.has("method") || text.contains("\"hang\"")) {
            return null;
        }
        if (arguments.has("followUp") && !params.has("requestState")) {
            return "{\"result\":{\"resultType\":\"input_required\",\"requestState\":\"half\"}" + end;
        }
        if (arguments.has("bytes") || arguments.has("objects") || arguments.has("depth")) {
            return "{\"result\":" + large(arguments) + end;
        }
        Object result = newer != params.path("_meta").has("io.modelcontextprotocol/protocolVersion")
                ? null
                : switch (message.get("method").asString()) {
                    case "initialize" -> Map.of("protocolVersion", "2025-06-18", "capabilities", Map.of());
                    case "server/discover" ->
                        Map.of("supportedVersions", List.of("2026-07-28"), "capabilities", Map.of());
                    case "tools/list" -> pages.apply(params.path("cursor").stringValue(FIRST_PAGE));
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

    private static String large(JsonNode size) {
        int depth = size.path("depth").asInt(0);
        int objects = size.path("objects").asInt(0);
        String values =
                String.join(",", Collections.nCopies(objects, "{\"id\":1.5}")) + "[".repeat(depth) + "]".repeat(depth);
        // The text begins as if it ended the message.
        String text = "\\\"}]},\\\"id\\\":0}\\u20ac\\\\"
                + "x".repeat(size.path("bytes").asInt(0));
        return "{\"content\":[{\"type\":\"text\",\"text\":\"" + text + "\"}]"
                + (values.isEmpty() ? "" : ",\"structuredContent\":{\"all\":[" + values + "]}") + "}";
    }

    static List<?> tools(String... names) {
        return Stream.of(names)
                .map(name -> Map.of(
                        "name",
                        name,
                        "inputSchema",
                        Map.of("type", "object"),
                        "annotations",
                        Map.of("readOnlyHint", name.equals("read"), "idempotentHint", name.equals("put"))))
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
