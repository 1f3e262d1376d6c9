package dev.chai.stress;

import static dev.chai.Rig.failure;
import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.Rig;
import dev.chai.View;
import dev.chai.Wire;
import dev.chai.agent.Agent;
import dev.chai.agent.AgentError;
import dev.chai.model.FailureReason;
import dev.chai.test.Reply;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Default limits in the stress JVM's 256 MB heap. No timer can help: the clock stands still. */
@Tag("stress")
class OversizedReplyTest {

    @AutoClose
    final Rig rig = new Rig();

    @ParameterizedTest
    @EnumSource
    void endlessAndBottomlessRepliesGetAClearErrorAndNoRetry(Wire wire) {
        Agent agent = Agent.builder()
                .model(rig.model("fake", wire, rig.fake))
                .scheduler(rig.clock)
                .build();
        String nested = "{\"a\":" + "[".repeat(1_000_000);
        List<Reply> replies = List.of(
                Reply.endless(),
                Reply.endlessEvent(),
                Reply.raw(200, "application/json", nested),
                Reply.raw(200, "text/event-stream", "data: " + nested + "\n\n"));

        for (View view : List.of(View.GENERATE, View.STREAM)) {
            for (Reply reply : replies) {
                rig.fake.script(reply);
                AgentError error = failure(view.start(agent, "Hi"));
                assertThat(error.reason()).as("%s %s", view, reply).isEqualTo(FailureReason.INVALID_REPLY);
            }
        }
        Rig.await(() -> rig.fake.openCalls() == 0);
        assertThat(rig.fake.requestCount()).isEqualTo(8);
    }

    @Test
    void deeplyNestedToolArgumentsGoBackToTheModel() {
        rig.fake.script(Reply.toolCall("quick", "{\"n\":" + "[".repeat(100_000)), Reply.text("Sorry."));

        rig.agent().tools(new Chaos(0, violation -> {})).build().generate("Hi");

        assertThat(rig.results(1))
                .singleElement()
                .asString()
                .startsWith("{\"error\":")
                .hasSizeLessThan(1000);
    }
}
