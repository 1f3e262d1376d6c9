package dev.chai.mcp;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.modelcontextprotocol.client.transport.ServerParameters;
import io.modelcontextprotocol.modern.JsonRpc;
import io.modelcontextprotocol.modern.JsonRpc.JSONRPCMessage;
import io.modelcontextprotocol.modern.JsonRpc.JSONRPCRequest;
import io.modelcontextprotocol.modern.JsonRpc.JSONRPCResponse;
import io.modelcontextprotocol.modern.McpStdio;
import io.modelcontextprotocol.modern.client.transport.McpTransportRequest;
import java.io.IOException;
import java.io.OutputStream;
import java.io.Reader;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import reactor.core.publisher.Mono;
import reactor.core.publisher.MonoSink;
import reactor.core.scheduler.Schedulers;

/** A child process, with a daemon thread on each of its pipes. */
final class StdioChannel implements Channel {

    private static final Logger log = LoggerFactory.getLogger(McpServer.class);
    private static final int MAX_UNSENT = 10_000;
    private static final Duration LAST_WORDS = Duration.ofMillis(200);
    private static final Duration GRACE = Duration.ofSeconds(1);

    private final String name;
    private final Masks masks;
    private final Process process;
    private final Thread writer;
    private final BlockingQueue<JSONRPCMessage> unsent = new LinkedBlockingQueue<>(MAX_UNSENT);
    private final Map<Object, MonoSink<JSONRPCResponse>> waiting = new ConcurrentHashMap<>();
    private final Set<ProcessHandle> family = ConcurrentHashMap.newKeySet();
    private final Mono<Void> ending;
    private volatile @Nullable String lost;
    private volatile boolean greeted;
    // A request was given up on, and nothing has been answered since.
    private volatile boolean silent;
    private volatile String lastLog = "";

    StdioChannel(String name, List<String> command, Map<String, String> env, Masks masks) throws IOException {
        this.name = name;
        this.masks = masks;
        ProcessBuilder builder = new ProcessBuilder(command);
        builder.environment().clear();
        // The SDK's list of variables that are safe to inherit.
        builder.environment()
                .putAll(ServerParameters.builder(command.get(0)).build().getEnv());
        builder.environment().putAll(env);
        process = builder.start();
        family.add(process.toHandle());
        writer = daemon("stdin", this::write);
        ending = Mono.fromRunnable(this::endFamily)
                .subscribeOn(Schedulers.boundedElastic())
                .then()
                .cache();
        writer.start();
        daemon("stdout", this::readOutput).start();
        daemon("stderr", () -> read("log", process.errorReader(UTF_8), this::log))
                .start();
        // A descendant may keep the pipes open after the process itself has gone.
        Mono.fromFuture(process.onExit()).subscribe(exited -> loseSoon());
    }

    @Override
    public Mono<JSONRPCResponse> request(McpTransportRequest request) {
        JSONRPCRequest message = request.message();
        Object id = McpStdio.idKey(message.id());
        Mono<JSONRPCResponse> answer = Mono.create(sink -> {
            waiting.put(id, sink);
            String reason = lost;
            if (reason != null || !unsent.offer(message)) {
                waiting.remove(id);
                sink.error(new IOException(reason != null ? reason : "it does not read its input"));
                return;
            }
            sink.onCancel(() -> {
                if (waiting.remove(id) != null) {
                    silent = true;
                    if (!unsent.remove(message) && message.method().equals("tools/call")) {
                        unsent.offer(Channel.cancellation(message));
                    }
                }
            });
        });
        // The rest of a run, with the application's callbacks, must not hold up the thread that reads all answers.
        return answer.publishOn(Schedulers.boundedElastic());
    }

    @Override
    public Mono<Void> send(JSONRPCMessage message) {
        return Mono.fromRunnable(() -> unsent.offer(message));
    }

    @Override
    public boolean isTrusted() {
        return lost == null && !silent && process.isAlive();
    }

    @Override
    public Mono<Void> close() {
        lose("the connection was closed");
        return ending;
    }

    private void write() {
        try (OutputStream stdin = process.getOutputStream()) {
            while (true) {
                stdin.write(McpStdio.encodeLine(JSON, unsent.take()));
                stdin.flush();
            }
        } catch (IOException | InterruptedException e) {
            loseSoon();
        }
    }

    private void read(String what, Reader pipe, Consumer<String> receiver) {
        try (pipe) {
            String line;
            while ((line = McpStdio.readLine(pipe, MAX_MESSAGE_SIZE)) != null) {
                receiver.accept(line);
            }
        } catch (IOException | RuntimeException e) {
            lose("its " + what + " could not be read: " + e.getMessage());
        }
    }

    private void readOutput() {
        read("output", process.inputReader(UTF_8), this::receive);
        loseSoon();
    }

    private void receive(String line) {
        JSONRPCMessage message;
        try {
            message = JsonRpc.deserializeMessage(JSON, line);
        } catch (IOException | IllegalArgumentException e) {
            log(line);
            return;
        }
        if (message instanceof JSONRPCRequest request) {
            unsent.offer(Channel.answer(request));
        } else if (message instanceof JSONRPCResponse response && response.id() != null) {
            silent = false;
            if (response.id().equals(Session.HANDSHAKE_ID)) {
                greeted = true;
                // Once a launcher such as npx has died, its children can no longer be found through it.
                process.descendants().forEach(family::add);
            }
            MonoSink<JSONRPCResponse> sink = waiting.remove(McpStdio.idKey(response.id()));
            if (sink != null) {
                sink.success(response);
            }
        }
    }

    private void log(String line) {
        if (!line.isBlank()) {
            lastLog = masks.excerpt(line);
            log.info("MCP server \"{}\": {}", name, lastLog);
        }
    }

    /** Leaves time to read an answer or a complaint that the process wrote as it ended. */
    private void loseSoon() {
        Mono.delay(LAST_WORDS)
                .subscribe(tick -> lose(
                        process.isAlive()
                                ? "its process closed a pipe"
                                : "its process exited with status " + process.exitValue()));
    }

    private void lose(String cause) {
        // Later on, its log may be about another user's call.
        String reason = greeted || lastLog.isEmpty() ? cause : cause + ", after it wrote: " + lastLog;
        if (lost == null) {
            lost = reason;
            ending.subscribe();
        }
        for (Object id : List.copyOf(waiting.keySet())) {
            MonoSink<JSONRPCResponse> sink = waiting.remove(id);
            if (sink != null) {
                sink.error(new IOException(reason));
            }
        }
    }

    /** The protocol's order: end of input, then SIGTERM, then SIGKILL. */
    private void endFamily() {
        end(member -> writer.interrupt());
        end(ProcessHandle::destroy);
        end(ProcessHandle::destroyForcibly);
    }

    private void end(Consumer<ProcessHandle> signal) {
        List.copyOf(family).stream()
                .filter(ProcessHandle::isAlive)
                .flatMap(ProcessHandle::descendants)
                .forEach(family::add);
        family.forEach(signal);
        // onExit() looks at a process that is not a child only every 300 ms or more.
        Mono.delay(Duration.ofMillis(10))
                .repeat(() -> family.stream().anyMatch(ProcessHandle::isAlive))
                .take(GRACE)
                .blockLast();
    }

    private Thread daemon(String pipe, Runnable work) {
        Thread thread = new Thread(work, "chai-mcp-" + name + "-" + pipe);
        thread.setDaemon(true);
        return thread;
    }
}
