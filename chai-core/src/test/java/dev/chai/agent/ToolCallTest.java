package dev.chai.agent;

import static dev.chai.Rig.get;
import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.Gate;
import dev.chai.Rig;
import dev.chai.View;
import dev.chai.test.Reply;
import dev.chai.tool.ChaiTool;
import dev.chai.tool.Tool;
import dev.chai.tool.ToolContext;
import dev.chai.tool.ToolException;
import dev.chai.tool.ToolPolicy;
import dev.chai.tool.Tools;
import java.time.DayOfWeek;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import reactor.core.publisher.Mono;

class ToolCallTest {

    private static final Reply DONE = Reply.text("Done.");

    @AutoClose
    final Rig rig = new Rig();

    final Desk desk = new Desk();

    static class Desk {
        final List<String> ran = new CopyOnWriteArrayList<>();

        @ChaiTool
        String thread() {
            return Thread.currentThread().getName();
        }

        @ChaiTool
        void flag(boolean on) {
            ran.add("flag");
        }

        @ChaiTool
        String plan(Map<String, DayOfWeek> days) {
            return days.get("tea").plus(1).name();
        }

        @ChaiTool
        String query() {
            throw new IllegalStateException("SELECT * FROM users WHERE password = 'hunter2'");
        }

        @ChaiTool
        String find() {
            throw new ToolException("No order has \"that\" number.");
        }

        @ChaiTool
        String crash() {
            throw new StackOverflowError();
        }

        @ChaiTool
        String text(int length) {
            return "x".repeat(length);
        }

        @ChaiTool
        Mono<List<Integer>> reactive() {
            return Mono.delay(Duration.ofMillis(1)).thenReturn(List.of(1, 2));
        }

        @ChaiTool
        CompletableFuture<String> future() {
            return CompletableFuture.supplyAsync(() -> {
                throw new ToolException("Closed today.");
            });
        }

        @ChaiTool
        String customer(ToolContext context) {
            return context.get("customer").length() + " " + context.deadline();
        }
    }

    @Test
    void callsOverlapAndResultsKeepCallOrder() throws Exception {
        Gate gate = Gate.obedient("wait");
        rig.fake.script(
                Reply.toolCall("wait", "{\"n\":1}")
                        .andToolCall("wait", "{\"n\":2}")
                        .andToolCall("wait", "{\"n\":3}"),
                DONE);
        var run = View.ASYNC.start(rig.agent().tools(gate).build(), "Go");
        gate.awaitCall(2);

        for (int n = 3; n >= 1; n--) {
            String arguments = "{\"n\":" + n + "}";
            gate.calls.stream()
                    .filter(call -> call.arguments().equals(arguments))
                    .forEach(call -> call.finish(arguments));
            rig.awaitEvent(RunEvent.ToolCompleted.class, 3 - n);
        }

        get(run);
        assertThat(rig.results(1)).containsExactly("{\"n\":1}", "{\"n\":2}", "{\"n\":3}");
        assertThat(gate.calls)
                .extracting(call -> call.context().idempotencyKey())
                .doesNotHaveDuplicates();
    }

    @Test
    void oneAtATimeGivesEachCallItsWholeTimeout() throws Exception {
        Gate gate = Gate.obedient("wait");
        rig.fake.script(Reply.toolCall("wait", "{\"n\":1}").andToolCall("wait", "{\"n\":2}"), DONE);
        var run = View.ASYNC.start(rig.agent().tools(gate).parallelTools(false).build(), "Go");

        gate.awaitCall(0);
        rig.pass(29_000);
        assertThat(rig.events(RunEvent.ToolStarted.class)).hasSize(1);
        gate.awaitCall(0).finish("first");
        gate.awaitCall(1);
        rig.pass(29_000);
        gate.awaitCall(1).finish("second");

        get(run);
        assertThat(rig.results(1)).containsExactly("first", "second");
    }

    @Test
    void toolsRunOnTheirOwnThreads() {
        assertThat(call("thread", "{}")).startsWith("chai-tool-");
    }

    @Test
    void anInventedNameAmongThousandsOfToolsGetsAFewNearOnes() {
        record None() {}
        List<Tool> tools = Stream.concat(IntStream.range(0, 2000).mapToObj(n -> "report" + n), Stream.of("lookupOrder"))
                .map(name -> Tools.of(name, "", None.class, (none, context) -> "ok"))
                .toList();
        rig.fake.script(Reply.toolCall("look_up_orders"), Reply.text("Sorry."));

        rig.agent().tools(tools).build().generate("Go");

        assertThat(rig.results(1).get(0))
                .contains("nearest names are [lookupOrder, ")
                .hasSizeLessThan(200);
    }

    @Test
    void theModelsMistakesGoBackToItAndNothingRuns() {
        assertThat(call("invented", "{}")).contains("no tool named \\\"invented\\\"", "flag");
        assertThat(call("flag", "{}")).startsWith("{\"error\":").contains("on");
        assertThat(call("flag", "{\"on\":tru")).startsWith("{\"error\":");
        assertThat(desk.ran).isEmpty();
    }

    @Test
    void aMapsValueTypeIsInTheSchemaAndIsBound() {
        assertThat(call("plan", "{\"days\":{\"tea\":\"MONDAY\"}}")).isEqualTo("TUESDAY");
        assertThat(call("plan", "{\"days\":{\"tea\":\"SOON\"}}")).contains("days.tea", "MONDAY");
        assertThat(rig.fake
                        .awaitRequest(0)
                        .json()
                        .findValue("days")
                        .get("additionalProperties")
                        .toString())
                .contains("SUNDAY");
    }

    @Test
    void onlyAToolExceptionsMessageReachesTheModel() {
        assertThat(call("find", "{}")).isEqualTo("{\"error\":\"No order has \\\"that\\\" number.\"}");
        assertThat(call("query", "{}")).isEqualTo("{\"error\":\"Tool \\\"query\\\" failed.\"}");
        assertThat(call("crash", "{}")).isEqualTo("{\"error\":\"Tool \\\"crash\\\" failed.\"}");
        assertThat(rig.events(RunEvent.ToolFailed.class).get(1).outcome().cause())
                .hasMessageContaining("hunter2");
    }

    @Test
    void aResultOverTheLimitIsAnErrorAndNeverCut() {
        assertThat(call("text", "{\"length\":1048576}")).hasSize(1 << 20);
        assertThat(call("text", "{\"length\":1048577}"))
                .startsWith("{\"error\":")
                .contains("1048576");
    }

    @Test
    void monosAndFuturesAreAwaited() {
        assertThat(call("reactive", "{}")).isEqualTo("[1,2]");
        assertThat(call("future", "{}")).isEqualTo("{\"error\":\"Closed today.\"}");
    }

    @Test
    void contextValuesAndTheDeadlineReachTheToolButNotTheModel() {
        rig.fake.script(Reply.toolCall("customer", "{}"), DONE);

        rig.agent()
                .tools(desk)
                .build()
                .generate(RunRequest.of("Go").context("customer", "c-7781").runTimeout(Duration.ofSeconds(7)));

        assertThat(rig.results(1)).containsExactly("6 " + Instant.ofEpochSecond(7));
        assertThat(rig.fake.awaitRequest(1).body()).doesNotContain("c-7781");
    }

    @Test
    void theTimeoutIsTheRequestsThenTheToolsThenTheAgents() {
        Gate own = Gate.obedient("own").with(new ToolPolicy(Duration.ofSeconds(2), false, false, null));
        Agent agent =
                rig.agent().tools(own, desk).toolTimeout(Duration.ofSeconds(1)).build();
        rig.fake.respond(request -> Reply.toolCall("own", "{}").andToolCall("thread", "{}"));

        agent.generateAsync("Go").subscribe(null, error -> {});
        rig.awaitEvent(RunEvent.ToolStarted.class, 1);
        agent.generateAsync(RunRequest.of("Go").toolTimeout(Duration.ofSeconds(3)))
                .subscribe(null, error -> {});
        rig.awaitEvent(RunEvent.ToolStarted.class, 3);

        assertThat(rig.events(RunEvent.ToolStarted.class))
                .extracting(started -> started.timeout().toSeconds())
                .containsExactly(2L, 1L, 3L, 3L);
    }

    private String call(String tool, String arguments) {
        rig.fake.script(Reply.toolCall(tool, arguments), DONE);
        rig.agent().tools(desk).build().generate("Go");
        return rig.results((int) rig.fake.requestCount() - 1).get(0);
    }
}
