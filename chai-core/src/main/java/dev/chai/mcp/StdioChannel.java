package dev.chai.mcp;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.chai.internal.threads.Threads;
import dev.chai.mcp.MessageBuffer.Unreadable;
import io.modelcontextprotocol.modern.JsonRpc.JSONRPCMessage;
import io.modelcontextprotocol.modern.JsonRpc.JSONRPCRequest;
import io.modelcontextprotocol.modern.JsonRpc.JSONRPCResponse;
import io.modelcontextprotocol.modern.McpStdio;
import io.modelcontextprotocol.modern.client.transport.McpTransportRequest;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.Reader;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import reactor.core.publisher.Mono;
import reactor.core.publisher.MonoSink;

/** A child process, with a daemon thread on each of its pipes and one that waits for it to exit. */
final class StdioChannel implements Channel {

    /** A message to write. A request has a waiter for its reply. */
    private record Outgoing(
            JSONRPCMessage message, @Nullable Waiter waiter) {}

    private record Waiter(JSONRPCRequest request, MonoSink<JSONRPCResponse> sink, RequestTracker tracker) {}

    private interface PipeTask {
        void run() throws IOException, InterruptedException;
    }

    private static final Logger log = LoggerFactory.getLogger(McpServer.class);
    private static final int MAX_UNSENT = 10_000;
    private static final Duration LAST_OUTPUT_WAIT = Duration.ofMillis(200);
    private static final int MAX_LOG_LINE = 64 << 10;
    // A longer line is taken to be endless, which means that no other reply can follow.
    private static final long MAX_SKIPPED = 256 << 20;

    private final String name;
    private final SecretRedactor redactor;
    private final ChildProcess child;
    private final Process process;
    private final BlockingQueue<Outgoing> unsent = new LinkedBlockingQueue<>(MAX_UNSENT);
    private final Map<Object, Waiter> waiting = new ConcurrentHashMap<>();
    private final Mono<Void> ending;
    private volatile @Nullable String lost;
    private volatile boolean handshakeDone;
    // A request was given up on, and nothing has been answered since.
    private volatile boolean silent;
    private volatile String lastLog = "";

    StdioChannel(String name, List<String> command, Map<String, String> env, SecretRedactor redactor)
            throws IOException {
        this.name = name;
        this.redactor = redactor;
        child = new ChildProcess(command, env);
        process = child.process;
        Thread writer = daemon("stdin", this::write);
        ending = child.end(writer::interrupt).cache();
        try {
            writer.start();
            daemon("stdout", this::readOutput).start();
            daemon("stderr", this::readLog).start();
            // A descendant may keep the pipes open after the process itself has gone. onExit() needs the common pool.
            daemon("exit", this::awaitExit).start();
        } catch (OutOfMemoryError e) {
            process.destroyForcibly();
            writer.interrupt();
            throw e;
        }
    }

    @Override
    public Mono<JSONRPCResponse> request(McpTransportRequest request, RequestTracker tracker) {
        Object id = McpStdio.idKey(request.message().id());
        return Mono.create(sink -> {
            Waiter waiter = new Waiter(request.message(), sink, tracker);
            waiting.put(id, waiter);
            String reason = lost;
            if (reason != null || !unsent.offer(new Outgoing(request.message(), waiter))) {
                fail(id, new IOException(reason != null ? reason : "it does not read its input"));
                return;
            }
            sink.onCancel(() -> {
                if (waiting.remove(id) != null) {
                    silent = true;
                    unsent.removeIf(next -> next.waiter != null && next.waiter.tracker == tracker);
                }
            });
        });
    }

    @Override
    public Mono<Void> send(JSONRPCMessage message) {
        return Mono.fromRunnable(() -> post(message));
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

    private void post(JSONRPCMessage message) {
        unsent.offer(new Outgoing(message, null));
    }

    private void write() {
        try (OutputStream stdin = process.getOutputStream()) {
            while (true) {
                Outgoing next = unsent.take();
                byte[] line = McpStdio.encodeLine(JSON, next.message);
                if (next.waiter == null || begin(next.waiter)) {
                    stdin.write(line);
                    stdin.flush();
                }
            }
        } catch (IOException | InterruptedException e) {
            loseSoon();
        }
    }

    private boolean begin(Waiter waiter) {
        Object id = McpStdio.idKey(waiter.request.id());
        boolean wanted = waiting.containsKey(id)
                && waiter.tracker.begin(() -> {
                    if (waiting.containsKey(id)) {
                        silent = true;
                        post(Channel.cancellation(waiter.request));
                    }
                });
        // If the process was lost meanwhile, the call may have been reported as not sent, so it must not be written.
        if (wanted && waiting.containsKey(id)) {
            return true;
        }
        fail(id, new CancellationException());
        return false;
    }

    private void readLog() throws IOException {
        try (Reader stderr = process.errorReader(UTF_8)) {
            for (String line; (line = McpStdio.readLine(stderr, MAX_LOG_LINE)) != null; ) {
                log(line);
            }
        }
    }

    private void readOutput() throws IOException {
        MessageBuffer line = new MessageBuffer();
        try (InputStream stdout = process.getInputStream()) {
            byte[] chunk = new byte[8192];
            for (int count; (count = stdout.read(chunk)) >= 0; ) {
                int start = 0;
                for (int i = 0; i < count; i++) {
                    if (chunk[i] == '\n') {
                        line.append(chunk, start, i);
                        receive(line);
                        line.close();
                        line = new MessageBuffer();
                        start = i + 1;
                    }
                }
                line.append(chunk, start, count);
                if (line.length() > MAX_SKIPPED) {
                    line.check();
                }
            }
            receive(line);
        } finally {
            line.close();
        }
        loseSoon();
    }

    private void awaitExit() throws InterruptedException {
        process.waitFor();
        loseSoon();
    }

    private void receive(MessageBuffer line) {
        try {
            line.parse(this::receive);
        } catch (Unreadable | Error e) {
            Object id = line.answeredId();
            if (id != null) {
                silent = false;
                fail(McpStdio.idKey(id), e);
            } else if (e instanceof Error error) {
                throw error;
            } else {
                String start = line.start();
                log(start.isEmpty() && line.length() > 0 ? "[" + line.length() + " bytes that were not read]" : start);
            }
        }
    }

    private void receive(JSONRPCMessage message) {
        if (message instanceof JSONRPCRequest request) {
            post(Channel.answer(request));
        } else if (message instanceof JSONRPCResponse response && response.id() != null) {
            silent = false;
            if (response.id().equals(Session.HANDSHAKE_ID)) {
                handshakeDone = true;
                child.noteDescendants();
            }
            Waiter waiter = waiting.remove(McpStdio.idKey(response.id()));
            if (waiter != null) {
                try {
                    waiter.sink.success(response);
                } catch (Error e) {
                    waiter.tracker.fail(e);
                }
            }
        }
    }

    private void fail(Object id, Throwable error) {
        Waiter waiter = waiting.remove(id);
        if (waiter != null) {
            waiter.sink.error(error);
        }
    }

    private void log(String line) {
        if (!line.isBlank()) {
            lastLog = redactor.excerpt(line);
            log.info("MCP server \"{}\": {}", name, lastLog);
        }
    }

    /** Leaves time to read an answer or a complaint that the process wrote as it ended. */
    private void loseSoon() {
        Mono.delay(LAST_OUTPUT_WAIT, Threads.ENGINE)
                .subscribe(tick -> lose(
                        process.isAlive()
                                ? "its process closed a pipe"
                                : "its process exited with status " + process.exitValue()));
    }

    private void lose(String cause) {
        // After the handshake, the server's last log line may be about another user's call.
        String reason = handshakeDone || lastLog.isEmpty() ? cause : cause + ", after it wrote: " + lastLog;
        boolean first = lost == null;
        if (first) {
            lost = reason;
        }
        List.copyOf(waiting.keySet()).forEach(id -> fail(id, new IOException(reason)));
        if (first) {
            ending.subscribe();
        }
    }

    private Thread daemon(String job, PipeTask task) {
        Runnable guarded = () -> {
            try {
                task.run();
            } catch (Throwable e) {
                lose("Chai's " + job + " thread for it failed: " + (e instanceof IOException ? e.getMessage() : e));
            }
        };
        return Threads.detached(() -> new Thread(null, guarded, "chai-mcp-" + name + "-" + job, 0, false));
    }
}
