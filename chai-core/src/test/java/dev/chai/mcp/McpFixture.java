package dev.chai.mcp;

import dev.chai.Rig;
import dev.chai.test.Reply;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.io.TempDir;
import reactor.netty.DisposableServer;

/** Has a model call a server's tools. */
abstract class McpFixture {

    enum Kind {
        OLDER_STDIO,
        NEWER_STDIO,
        OLDER_HTTP,
        NEWER_HTTP
    }

    @TempDir
    Path folder;

    @Nullable
    ScriptedServer scripted;

    final Rig rig = new Rig();
    final Deque<AutoCloseable> opened = new ArrayDeque<>(List.of(rig));

    @AfterEach
    void closeAll() throws Exception {
        for (AutoCloseable resource : opened) {
            resource.close();
        }
    }

    McpServer.Builder server(Kind kind) throws IOException {
        Path journal = Files.createFile(folder.resolve("journal"));
        boolean newer = kind.name().startsWith("NEWER");
        if (kind.name().endsWith("STDIO")) {
            return ScriptedServer.overStdio("s", newer, journal);
        }
        scripted = new ScriptedServer(newer, journal);
        DisposableServer http = Objects.requireNonNull(scripted).listen();
        opened.push(http::disposeNow);
        return ScriptedServer.overHttp("s", http.port());
    }

    /** The lines of the server's journal that hold this text. */
    List<String> saw(String text) throws IOException {
        return Files.readAllLines(folder.resolve("journal")).stream()
                .filter(line -> line.contains(text))
                .toList();
    }

    McpServer connect(McpServer.Builder builder) {
        McpServer server = builder.connect();
        opened.push(server);
        return server;
    }

    /** Gives the results that the model got. */
    Future<List<String>> start(McpServer server, Reply calls) {
        int second = rig.fake.requestCount() + 1;
        rig.fake.script(calls, Reply.text("ok"));
        return rig.agent()
                .tools(server.tools().toArray())
                .build()
                .generateAsync("go")
                .map(result -> rig.results(second))
                .toFuture();
    }

    String call(McpServer server, String tool, String arguments) throws Exception {
        return Rig.get(start(server, Reply.toolCall(tool, arguments))).get(0);
    }
}
