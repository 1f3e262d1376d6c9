package dev.chai.sample;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.agent.Agent;
import dev.chai.agent.Decision;
import dev.chai.agent.RunRequest;
import dev.chai.agent.RunResult;
import dev.chai.test.AutoConfigureFakeProvider;
import dev.chai.test.FakeProvider;
import dev.chai.test.Reply;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.SpringBootTest;

@SpringBootTest(properties = "chai.agent.model=openai:gpt-5")
@AutoConfigureFakeProvider
class RefundTest {

    @Autowired
    private Agent support;

    @Autowired
    private FakeProvider model;

    @Test
    void anOrderIsRefundedOnce() {
        assertThat(refund(5.5)).isEqualTo("{\"id\":\"43\",\"amount\":5.5}");
        assertThat(refund(5.5)).contains("already had its refund");
    }

    @ParameterizedTest
    @ValueSource(doubles = {-1, 0, 1.005, 96.01})
    void approvalDoesNotLiftTheRules(double amount) {
        assertThat(refund(amount)).contains("from 0.01 to 96.00");
    }

    /** What the tool tells the model. */
    private String refund(double amount) {
        model.script(Reply.toolCall("refund", Map.of("id", "43", "amount", amount)), Reply.text("Done."));
        RunResult<String> paused = support.generate(RunRequest.of("Refund").context("customer", "trade-customer"));
        support.resume(
                paused.runId(),
                Decision.approve(paused.pendingApprovals().get(0).callId(), "trade-customer"));
        return model.awaitRequest(model.requestCount() - 1)
                .latestToolResults()
                .get(0)
                .content();
    }
}
