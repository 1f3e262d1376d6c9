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
import dev.chai.tool.ToolExecutor;
import dev.chai.tool.ToolPolicy;
import dev.chai.tool.Tools;
import dev.chai.tool.internal.execution.Bulkhead;
import dev.chai.tool.internal.execution.Bulkheads;
import java.lang.reflect.Field;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import reactor.core.publisher.Mono;

class ToolIsolationTest {

    private static final Reply DONE = Reply.text("Done.");

    @AutoClose
    final Rig rig = new Rig();

    final Work work = new Work();

    record NoArguments() {}

    static class Work {
        final AtomicInteger subscribed = new AtomicInteger();
        final AtomicInteger cancelled = new AtomicInteger();
        final List<CompletableFuture<String>> futures = new CopyOnWriteArrayList<>();
        final CompletableFuture<String> abort = new CompletableFuture<>();
        final CyclicBarrier barrier = new CyclicBarrier(2);

        @ChaiTool
        String quick() {
            return Thread.currentThread().isInterrupted() ? "interrupted" : "ok";
        }

        @ChaiTool
        String thread() {
            return Thread.currentThread().toString();
        }

        @ChaiTool
        Mono<String> never() {
            return Mono.<String>never()
                    .doOnSubscribe(subscription -> subscribed.incrementAndGet())
                    .doOnCancel(cancelled::incrementAndGet);
        }

        @ChaiTool(maxConcurrency = 1)
        CompletableFuture<String> future() {
            CompletableFuture<String> future = new CompletableFuture<>();
            futures.add(future);
            return future;
        }

        @ChaiTool
        String socket(ToolContext context) {
            context.onCancel(() -> abort.complete("aborted"));
            subscribed.incrementAndGet();
            return abort.join();
        }

        @ChaiTool
        String race() throws Exception {
            barrier.await();
            return "won";
        }
    }

    @Test
    void aToolStuckInAllItsSlotsLeavesTheOthersWorking() throws Exception {
        Gate stuck = Gate.stubborn("stuck");
        Agent agent = rig.agent().tools(stuck, work).build();
        var run = start(agent, "stuck", 6);
        stuck.awaitCall(3);
        Rig.await(() -> rig.executor.stats().queued() == 2);

        rig.pass(30_000);

        get(run);
        assertThat(rig.results(1))
                .filteredOn(result -> result.contains("did not start"))
                .hasSize(2);
        assertThat(rig.executor.stats()).isEqualTo(new ToolExecutor.Stats(4, 8, 0, 100, 4, 0));
        assertThat(rig.executor.abandoned())
                .extracting(ToolExecutor.Abandoned::runId)
                .containsOnly(get(run).runId());
        get(start(agent, "quick", 6));
        assertThat(rig.results(3)).containsOnly("ok");

        stuck.calls.forEach(call -> call.finish("late"));
        rig.awaitEvent(RunEvent.ToolFinishedLate.class, 3);
        assertThat(rig.executor.stats()).isEqualTo(new ToolExecutor.Stats(0, 8, 0, 100, 0, 0));
        assertThat(stuck.calls).hasSize(4);
        assertThat(rig.traced(get(run).runId())).containsSequence("run_completed", "tool_finished_late");
        assertThat(get(run).messages().toString()).doesNotContain("late");
    }

    @Test
    @SuppressWarnings("FutureReturnValueIgnored") // The engine awaits the future that a tool returns.
    void aFutureThatCompletesAsItsToolLeavesTheThreadFreesThatThread() throws Exception {
        CompletableFuture<Thread> called = new CompletableFuture<>();
        CompletableFuture<String> result = new CompletableFuture<>();
        CompletableFuture<String> mayReturn = new CompletableFuture<>();
        Tool tool = Tools.of("slow", "Is slow", NoArguments.class, (arguments, context) -> {
            called.complete(Thread.currentThread());
            mayReturn.join();
            return result;
        });
        var run = start(rig.agent().tools(tool).build(), "slow", 1);
        Thread thread = get(called);
        int busyAtAnswer;

        // Holding the bulkhead's lock keeps the tool's thread between its return and the freeing of its slot.
        synchronized (field(field(rig.executor, Bulkheads.class, "tools"), Bulkhead.class, "lock")) {
            mayReturn.complete("");
            Rig.await(() -> thread.getState() == Thread.State.BLOCKED && result.getNumberOfDependents() == 1);
            result.complete("ok");
            busyAtAnswer = rig.executor.stats().busyThreads();
        }

        get(run);
        Rig.await(() -> thread.getState() == Thread.State.TIMED_WAITING);
        assertThat(rig.results(1)).containsExactly("ok");
        assertThat(rig.executor.stats()).isEqualTo(new ToolExecutor.Stats(0, 8, 0, 100, 0, 0));
        assertThat(busyAtAnswer).isZero();
    }

    private static Object field(Object target, Class<?> type, String name) throws ReflectiveOperationException {
        Field field = type.getDeclaredField(name);
        field.setAccessible(true);
        return field.get(target);
    }

    @Test
    void aTimeoutRecordsTheLineWhereTheToolWasStuck() throws Exception {
        Gate stuck = Gate.obedient("stuck");
        var run = start(rig.agent().tools(stuck).build(), "stuck", 1);
        stuck.awaitCall(0);

        rig.pass(30_000);

        Map<String, Object> entry = rig.entries(get(run).runId()).get(4);
        assertThat(entry).containsEntry("limit", "tool-timeout").containsEntry("limitValue", 30_000L);
        assertThat(entry.get("stack").toString()).contains("dev.chai.Gate.call(Gate.java:");
    }

    @Test
    void timeInTheQueueCountsTowardTheTimeout() throws Exception {
        Gate gate = Gate.obedient("wait").with(new ToolPolicy(null, false, false, 1));
        var run = start(rig.agent().tools(gate).build(), "wait", 2);
        Rig.await(() -> rig.executor.stats().queued() == 1);
        gate.awaitCall(0);

        rig.pass(20_000);
        gate.awaitCall(0).finish("first");
        rig.awaitEvent(RunEvent.ToolCompleted.class, 0);
        gate.awaitCall(1);
        rig.pass(10_000);

        assertThat(rig.results(1).get(1)).contains("timed out after 30000ms.");
        assertThat(rig.entries(get(run).runId()))
                .filteredOn(entry -> entry.get("type").equals("tool_timed_out"))
                .singleElement()
                .satisfies(entry ->
                        assertThat(entry).containsEntry("queueMs", 20_000.0).containsEntry("runMs", 10_000.0));
    }

    @Test
    void aFullQueueIsAToolError() throws Exception {
        Gate gate = Gate.obedient("wait");
        try (ToolExecutor small = new ToolExecutor(1, 1, false)) {
            var run = start(rig.agent().toolExecutor(small).tools(gate).build(), "wait", 3);
            rig.awaitEvent(RunEvent.ToolFailed.class, 0);
            gate.awaitCall(0).finish("a");
            gate.awaitCall(1).finish("b");

            get(run);
            assertThat(rig.results(1)).startsWith("a", "b").last().asString().contains("too many tool calls");
            assertThat(small.stats().rejected()).isEqualTo(1);
        }
    }

    @Test
    void monosHoldNoThreadAndAreCancelledAtTheTimeout() throws Exception {
        var run = start(rig.agent().tools(work).build(), "never", 50);
        Rig.await(() -> work.subscribed.get() == 50 && rig.executor.stats().busyThreads() == 0);

        rig.pass(30_000);

        assertThat(rig.traced(get(run).runId())).doesNotContain("tool_finished_late");
        assertThat(work.cancelled).hasValue(50);
        assertThat(rig.executor.stats().abandoned()).isZero();
    }

    @Test
    void aFutureIsWatchedAsAbandonedAndKeepsItsPlaceUnderItsLimit() throws Exception {
        var run = start(rig.agent().tools(work).build(), "future", 2);
        Rig.await(() ->
                work.futures.size() == 1 && rig.executor.stats().equals(new ToolExecutor.Stats(0, 8, 1, 100, 0, 0)));

        rig.pass(30_000);

        get(run);
        assertThat(rig.executor.stats().abandoned()).isEqualTo(1);
        assertThat(work.futures)
                .singleElement()
                .satisfies(future -> assertThat(future).isNotDone());
        work.futures.get(0).complete("late");
        assertThat(rig.awaitEvent(RunEvent.ToolFinishedLate.class, 0).outcome().content())
                .isEqualTo("late");
        assertThat(rig.executor.stats().abandoned()).isZero();
    }

    @Test
    void aCancelCallbackAbortsWhatAnInterruptCannot() throws Exception {
        var run = start(rig.agent().tools(work).build(), "socket", 1);
        Rig.await(() -> work.subscribed.get() == 1);

        rig.pass(30_000);

        get(run);
        assertThat(rig.awaitEvent(RunEvent.ToolFinishedLate.class, 0).outcome().content())
                .isEqualTo("aborted");
    }

    @Test
    void whoeverCancelsWaitsNeitherForTheToolNorForItsCallback() throws Exception {
        Gate stuck = Gate.stubborn("stuck");
        var run = start(rig.agent().tools(stuck).build(), "stuck", 1);
        Gate.Call call = stuck.awaitCall(0);
        call.context().onCancel(() -> call.result().join());

        get(CompletableFuture.runAsync(() -> run.cancel(true)));

        rig.awaitEvent(RunEvent.RunCancelled.class, 0);
        call.awaitInterrupt();
        call.finish("late");
    }

    @Test
    void whenFinishAndTimeoutRaceOneWinsAndTheInterruptMissesTheThreadsNextTask() throws Exception {
        try (ToolExecutor single = new ToolExecutor(1, 10, false)) {
            Agent agent = rig.agent().toolExecutor(single).tools(work).build();
            for (int i = 0; i < 100; i++) {
                rig.events.clear();
                rig.fake.script(Reply.toolCall("race", "{}"), Reply.hang());
                var run = View.ASYNC.start(agent, "Go");
                Rig.await(() -> work.barrier.getNumberWaiting() == 1);

                work.barrier.await();
                rig.pass(30_000);

                assertThat(rig.results(4 * i + 1)).singleElement().asString().containsAnyOf("won", "timed out");
                assertThat(rig.events(RunEvent.ToolEnded.class)).hasSize(1);
                run.cancel(true);
                get(start(agent, "quick", 1));
                assertThat(rig.results(4 * i + 3)).containsExactly("ok");
            }
        }
    }

    @Test
    void threadsArePlatformThreadsUnlessVirtualOnesAreAskedFor() throws Exception {
        get(start(rig.agent().tools(work).build(), "thread", 1));
        assertThat(rig.results(1).get(0)).startsWith("Thread[");

        if (Runtime.version().feature() >= 21) {
            try (ToolExecutor virtual = new ToolExecutor(2, 10, true)) {
                get(start(rig.agent().toolExecutor(virtual).tools(work).build(), "thread", 5));
                assertThat(rig.results(3)).hasSize(5).allMatch(thread -> thread.startsWith("VirtualThread["));
            }
        }
    }

    private Future<RunResult<String>> start(Agent agent, String tool, int calls) {
        Reply reply = Reply.toolCall(tool, "{}");
        for (int i = 1; i < calls; i++) {
            reply = reply.andToolCall(tool, "{}");
        }
        rig.fake.script(reply, DONE);
        return View.ASYNC.start(agent, "Go");
    }
}
