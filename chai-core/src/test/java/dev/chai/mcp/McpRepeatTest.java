package dev.chai.mcp;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.chai.Rig;
import dev.chai.agent.RunEvent;
import dev.chai.agent.RunResult;
import dev.chai.test.Reply;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.EnumSource.Mode;

/** What follows a call that timed out. */
class McpRepeatTest extends McpFixture {

    private static final String UNKNOWN = "outcome unknown";

    @Test
    void aToolIsIdempotentIfItSaysSoOrIsListed() throws Exception {
        McpServer.Builder builder = server(Kind.NEWER_HTTP).idempotent(List.of("echo"));

        assertThat(connect(builder).tools())
                .filteredOn(tool -> tool.policy().idempotent())
                .extracting(tool -> tool.spec().name())
                .containsExactly("s_echo", "s_put", "s_read");
        assertThatThrownBy(builder.idempotent(List.of("eho"))::connect)
                .hasMessageContaining("idempotent names \"eho\"");
    }

    @ParameterizedTest
    @EnumSource(names = "NEWER_HTTP", mode = Mode.EXCLUDE)
    void aLateReplyReachesTheRepeatAndTheTrace(Kind kind) throws Exception {
        var run = timeOutAndRepeat(connect(server(kind)), "{\"onCancel\":\"result\"}");

        String runId = Rig.get(run).runId();

        assertThat(rig.results(2)).containsExactly("late");
        assertThat(saw("\"hang\"")).hasSize(1);
        Rig.await(() -> rig.traced(runId).contains("tool_finished_late"));
    }

    @Test
    void aClosedConnectionLeavesTheOutcomeUnknownAtOnce() throws Exception {
        Rig.get(timeOutAndRepeat(connect(server(Kind.NEWER_HTTP)), "{}"));

        assertUnknown();
    }

    @Test
    void soDoesAnAcknowledgedCancellation() throws Exception {
        Rig.get(timeOutAndRepeat(connect(server(Kind.OLDER_STDIO)), "{\"onCancel\":\"error\"}"));

        assertUnknown();
    }

    @Test
    void theWaitForALateReplyIsBounded() throws Exception {
        McpServer.Builder builder = server(Kind.OLDER_HTTP);
        // Loads the classes, which may take longer than the limit.
        connect(builder);

        Rig.get(timeOutAndRepeat(connect(builder.startupTimeout(Duration.ofSeconds(2))), "{}"));

        assertUnknown();
        Rig.await(() -> saw("connection closed").size() == 1);
    }

    @ParameterizedTest
    @EnumSource(names = {"OLDER_STDIO", "OLDER_HTTP"})
    void theWaitEndsWithTheConnection(Kind kind) throws Exception {
        McpServer server = connect(server(kind));
        var run = timeOutAndRepeat(server, "{}");
        Rig.await(() -> !saw("notifications/cancelled").isEmpty());
        assertThat(rig.executor.stats().abandoned()).isOne();

        server.close();

        Rig.get(run);
        assertUnknown();
    }

    @ParameterizedTest
    @EnumSource
    void aCallThatGetsNoReplyKeepsNoSlot(Kind kind) throws Exception {
        McpServer server = connect(server(kind).maxConcurrency(1));
        var run = start(server, Reply.toolCall("s_echo", "{\"hang\":1}"));
        Rig.await(() -> !saw("\"hang\"").isEmpty());
        rig.pass(30_000);
        Rig.get(run);

        assertThat(call(server, "s_echo", "{}")).isEqualTo("{}");
        assertThat(saw("\"initialize\"")).hasSize(1);
    }

    @Test
    void aCallThatWasNeverSentIsRepeated() throws Exception {
        McpServer server = connect(server(Kind.OLDER_HTTP).maxConcurrency(1));
        var holder = new DirectCall(server, "s_hang", "{}");
        Rig.await(() -> !saw("\"hang\"").isEmpty());
        Reply echo = Reply.toolCall("s_echo", "{}");
        rig.fake.script(echo, echo, Reply.text("ok"));
        var run = rig.agent().tools(server.tools()).build().generateAsync("go").toFuture();
        rig.awaitEvent(RunEvent.ToolStarted.class, 0);
        rig.pass(30_000);
        rig.awaitEvent(RunEvent.ToolStarted.class, 1);

        holder.stop();

        Rig.get(run);
        assertThat(rig.results(2)).containsExactly("{}");
        assertThat(saw("\"echo\"")).hasSize(1);
    }

    private Future<RunResult<String>> timeOutAndRepeat(McpServer server, String arguments) {
        Reply hang = Reply.toolCall("s_hang", arguments);
        rig.fake.script(hang, hang, Reply.text("ok"));
        var run = rig.agent().tools(server.tools()).build().generateAsync("go").toFuture();
        Rig.await(() -> !saw("\"hang\"").isEmpty());
        rig.pass(30_000);
        return run;
    }

    private void assertUnknown() throws Exception {
        assertThat(rig.results(2)).singleElement().asString().contains(UNKNOWN);
        assertThat(saw("\"hang\"")).hasSize(1);
        assertThat(rig.events(RunEvent.ToolFinishedLate.class)).isEmpty();
        assertThat(rig.executor.stats().abandoned()).isZero();
    }
}
