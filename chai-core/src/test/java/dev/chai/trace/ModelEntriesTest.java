package dev.chai.trace;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.Rig;
import dev.chai.View;
import dev.chai.Wire;
import dev.chai.agent.AgentError;
import dev.chai.agent.RunEvent;
import dev.chai.model.ChatModel;
import dev.chai.model.ModelEvent;
import dev.chai.test.Reply;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What a run tells of its model calls, with content left out. */
class ModelEntriesTest {

    private static final List<String> CHANGES = List.of("temperature was left out: the model refuses it");

    @AutoClose
    final Rig rig = new Rig();

    @ParameterizedTest
    @EnumSource
    void theDelayThatTheServerAskedForIsInTheErrorAndTheTrace(Wire wire) {
        rig.fake.script(Reply.rateLimited(Duration.ofSeconds(2)), Reply.rateLimited(Duration.ofHours(1)));
        var run = View.STREAM.start(rig.agent(wire).build(), "Go");
        rig.awaitEvent(RunEvent.ModelRetried.class, 0);
        rig.pass(2000);

        AgentError error = Rig.failure(run);

        assertThat(error).hasMessageContaining("The server asked to wait 3600000ms.");
        assertThat(entry("model_retried")).containsEntry("retryAfterMs", 2000L);
        assertThat(entry("model_failed")).containsEntry("retryAfterMs", 3_600_000L);
        assertThat(entry("run_failed")).containsEntry("retryAfterMs", 3_600_000L);
    }

    @Test
    void adjustmentsAreToldWithTheReply() {
        rig.fake.script(Reply.text("a"));

        rig.agent().model(adjusting()).build().generate("Go");

        assertThat(rig.awaitEvent(RunEvent.ModelCompleted.class, 0).adjustments())
                .isEqualTo(CHANGES);
        assertThat(entry("model_completed")).containsEntry("adjustments", CHANGES);
    }

    @Test
    void adjustmentsOutliveATimeoutAndStayWithTheirModel() throws Exception {
        rig.fake.script(Reply.hang(), Reply.text("a"));
        var run = View.STREAM.start(
                rig.agent()
                        .model(adjusting())
                        .fallbackModels(rig.model("next", Wire.OPENAI_CHAT, rig.fake))
                        .modelTimeout(Duration.ofSeconds(5))
                        .build(),
                "Go");
        rig.fake.awaitRequest(0);

        rig.pass(5000);

        Rig.get(run);
        assertThat(rig.awaitEvent(RunEvent.ModelFailed.class, 0).adjustments()).isEqualTo(CHANGES);
        assertThat(entry("model_failed")).containsEntry("adjustments", CHANGES).doesNotContainKey("retryAfterMs");
        assertThat(entry("model_completed")).doesNotContainKey("adjustments");
    }

    @Test
    void anAdjustmentIsNoFirstToken() {
        rig.fake.script(Reply.hang());
        var unused = View.STREAM.start(
                rig.agent()
                        .model(adjusting())
                        .firstTokenTimeout(Duration.ofSeconds(1))
                        .build(),
                "Go");
        rig.fake.awaitRequest(0);

        rig.pass(1000);

        assertThat(rig.awaitEvent(RunEvent.ModelRetried.class, 0).failure())
                .hasMessageContaining("first-token-timeout");
    }

    private ChatModel adjusting() {
        ChatModel model = rig.model("first", Wire.OPENAI_CHAT, rig.fake);
        return request -> model.call(request).startWith(new ModelEvent.Adjusted(CHANGES));
    }

    private Map<String, Object> entry(String type) {
        return rig.entries(rig.events.get(0).runId()).stream()
                .filter(entry -> type.equals(entry.get("type")))
                .findFirst()
                .orElseThrow();
    }
}
