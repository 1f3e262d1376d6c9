package dev.chai.trace;

import static dev.chai.Rig.failure;
import static dev.chai.Rig.get;
import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.Gate;
import dev.chai.Rig;
import dev.chai.View;
import dev.chai.Wire;
import dev.chai.agent.Agent;
import dev.chai.agent.RunEvent;
import dev.chai.agent.RunRequest;
import dev.chai.model.FailureReason;
import dev.chai.model.Message;
import dev.chai.model.ModelEvent;
import dev.chai.model.ModelException;
import dev.chai.model.Part;
import dev.chai.test.Reply;
import dev.chai.tool.ChaiTool;
import dev.chai.tool.ToolException;
import dev.chai.trace.RunSummary.Status;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import reactor.core.publisher.Flux;

class TraceTest {

    private static final TraceQuery ALL = TraceQuery.LATEST.limit(TraceQuery.MAX_LIMIT);

    @AutoClose
    final Rig rig = new Rig();

    static class Secrets {
        @ChaiTool
        String echo(String text) {
            return "secret-result";
        }

        @ChaiTool
        String refuse() {
            throw new ToolException("secret-refusal");
        }
    }

    @Test
    void aTraceSaysWhereTheTimeWent() throws Exception {
        Gate gate = Gate.obedient("wait");
        rig.fake.script(
                Reply.rateLimited(Duration.ofSeconds(2)),
                Reply.toolCall("wait", "{}").withUsage(10, 5),
                Reply.text("Done.").withUsage(20, 1));
        var run = View.STREAM.start(rig.agent().name("ops").tools(gate).build(), "Go");
        String runId = rig.awaitEvent(RunEvent.ModelRetried.class, 0).runId();
        rig.pass(2000);
        gate.awaitCall(0);
        rig.pass(700);

        assertThat(rig.traces.list(ALL)).singleElement().satisfies(live -> {
            assertThat(live.status()).isEqualTo(Status.RUNNING);
            assertThat(live.durationMs()).isEqualTo(2700);
        });
        assertThat(rig.traced(runId)).endsWith("tool_started");
        gate.awaitCall(0).finish("ok");
        get(run);

        List<Map<String, Object>> entries = rig.entries(runId);
        assertThat(entries.get(0).get("limits").toString()).contains("model-timeout=60000");
        assertThat(entries.get(2))
                .containsAllEntriesOf(Map.of(
                        "type",
                        "model_retried",
                        "model",
                        "fake:m",
                        "attempt",
                        1,
                        "status",
                        429,
                        "reason",
                        "RATE_LIMITED",
                        "backoffMs",
                        2000L))
                .containsKey("requestId");
        assertThat(entries.get(3)).containsEntry("atMs", 2000.0).containsKeys("firstTokenMs", "requestId", "usage");
        assertThat(entries.get(5)).containsEntry("runMs", 700.0).containsEntry("queueMs", 0.0);
        assertThat(rig.traces.find(runId).toMap())
                .containsAllEntriesOf(Map.of("agent", "ops", "status", "completed", "steps", 2, "toolCalls", 1));
        assertThat(rig.traces.find(runId).summary().usage().totalTokens()).isEqualTo(36);
    }

    @Test
    void contentAndErrorMessagesAreRecordedOnlyOnRequest() {
        TraceRecorder full = new TraceRecorder(new InMemoryTraceRepository(10, 1 << 20), true);
        rig.fake.script(
                Reply.text("secret-answer")
                        .andToolCall("echo", "{\"text\":\"secret-argument\"}")
                        .andToolCall("refuse", "{}")
                        .withReasoning("secret-thought"),
                Reply.status(400, "secret-quote " + Wire.KEY));
        Agent agent = rig.agent()
                .instructions("secret-rules")
                .tools(new Secrets())
                .listener(full)
                .build();

        String runId = failure(View.STREAM.start(
                        agent, RunRequest.of("secret-prompt").context("user", "secret-user"), String.class))
                .runId();

        assertThat(rig.traces.find(runId).toMap().toString())
                .doesNotContain("secret", Wire.KEY)
                .contains(
                        "reason=INVALID_REQUEST", "status=400", "requestId=", "errorType=dev.chai.tool.ToolException");
        assertThat(full.find(runId).toMap().toString())
                .contains("secret-prompt", "secret-answer", "secret-argument", "secret-result")
                .contains("secret-refusal", "secret-quote")
                .doesNotContain(Wire.KEY, "secret-user");
    }

    @Test
    void aFloodOfSuccessesKeepsRecentFailuresAndTheCountStaysBounded() {
        TraceRecorder traces = new TraceRecorder(new InMemoryTraceRepository(10, 32 << 20), false);
        Agent agent = echo(traces);
        for (int i = 0; i < 30; i++) {
            failure(View.ASYNC.start(agent, "fail"));
        }
        assertThat(traces.list(ALL)).hasSize(10);
        String failed = failure(View.ASYNC.start(agent, "fail")).runId();

        String last = "";
        for (int i = 0; i < 1000; i++) {
            last = agent.generate("fine").runId();
        }

        assertThat(traces.list(ALL)).hasSize(10);
        assertThat(traces.list(ALL.status(Status.FAILED))).hasSize(5);
        assertThat(traces.list(ALL.agent("other"))).isEmpty();
        assertThat(traces.list(ALL.limit(1))).extracting(RunSummary::runId).containsExactly(last);
        assertThat(traces.find(failed)).isNotNull();
    }

    @Test
    void memoryIsBoundedInBytes() {
        TraceRecorder traces = new TraceRecorder(new InMemoryTraceRepository(1000, 1 << 20), true);
        Agent agent = echo(traces);

        String last = "";
        for (int i = 0; i < 100; i++) {
            last = agent.generate("x".repeat(100_000)).runId();
        }

        assertThat(traces.list(ALL)).hasSizeBetween(5, 11);
        assertThat((String) traces.find(last).entries().get(0).get("input")).endsWith("x… [83616 more characters]");
    }

    @Test
    void aVeryLongRunKeepsItsEndingAndSaysWhatWasDropped() {
        Message call = new Message(Message.Role.ASSISTANT, List.of(new Part.ToolCall("c", "missing", "{}")));
        Agent agent = rig.agent()
                .model(request -> Flux.just(new ModelEvent.Completed(call)))
                .maxSteps(2000)
                .maxToolCalls(2000)
                .build();

        List<Map<String, Object>> entries =
                rig.entries(failure(View.ASYNC.start(agent, "Go")).runId());

        assertThat(entries)
                .hasSizeLessThan(8000)
                .last()
                .satisfies(entry -> assertThat(entry)
                        .containsEntry("type", "run_failed")
                        .containsEntry("limit", "max-steps")
                        .containsEntry("droppedEntries", 8000 - entries.size()));
    }

    static Agent echo(TraceRecorder traces) {
        return Agent.builder()
                .model(request -> request.messages().get(0).text().equals("fail")
                        ? Flux.error(new ModelException(FailureReason.REFUSED, "No"))
                        : Flux.just(new ModelEvent.Completed(
                                Message.assistant(request.messages().get(0).text()))))
                .listener(traces)
                .build();
    }
}
