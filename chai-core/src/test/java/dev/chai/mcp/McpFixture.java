package dev.chai.mcp;

import dev.chai.Rig;
import dev.chai.test.Reply;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AfterEach;

/** Has a model call a server's tools. */
abstract class McpFixture {

    final Rig rig = new Rig();
    final Deque<AutoCloseable> opened = new ArrayDeque<>(List.of(rig));

    @AfterEach
    void closeAll() throws Exception {
        for (AutoCloseable resource : opened) {
            resource.close();
        }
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
