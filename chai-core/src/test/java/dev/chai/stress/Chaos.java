package dev.chai.stress;

import dev.chai.agent.Guardrail;
import dev.chai.internal.threads.Threads;
import dev.chai.test.ReceivedRequest;
import dev.chai.test.Reply;
import dev.chai.tool.ChaiTool;
import dev.chai.tool.ToolContext;
import dev.chai.tool.ToolException;
import java.time.Duration;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import reactor.core.publisher.Mono;

/** A model, tools and callbacks that misbehave, by seed. The tools report a repeat that overlaps its original or follows its success. */
final class Chaos {

    static final Duration TOOL_TIMEOUT = Duration.ofMillis(60);
    static final Duration BLOCK = Duration.ofSeconds(2);
    static final String ANSWER = "All is well.";

    private static final Duration TICK = Duration.ofMillis(10);
    private static final Reply TEXT = Reply.text("All ", "is ", "well.");
    private static final List<String> TOOLS = List.of(
            "quick", "quick", "hang", "spin", "stubborn", "fail", "mono", "future", "invented", "mcp_echo", "mcp_hang");
    private static final List<Reply> FAULTS = List.of(
            Reply.hang(),
            Reply.reset(),
            Reply.endless(),
            Reply.endlessEvent(),
            Reply.status(400),
            Reply.status(500),
            Reply.status(529),
            Reply.status(503).stallAfter(0),
            Reply.rateLimited(TICK),
            Reply.outOfCredit(),
            Reply.badKey(),
            Reply.contextTooLong(),
            Reply.refusal("No."),
            Reply.raw(200, "text/html", "<html>"),
            TEXT.truncated(),
            TEXT.after(TICK),
            TEXT.drip(Duration.ofMillis(1)),
            TEXT.dripForever(TICK),
            TEXT.stallAfter(1),
            TEXT.pingAfter(0, TICK),
            TEXT.cutAfter(2),
            TEXT.resetAfter(1),
            TEXT.errorAfter(0),
            TEXT.errorAfter(2),
            TEXT.thenResetOnReuse());

    private enum State {
        RUNNING,
        SUCCEEDED_LATE,
        SUCCEEDED,
        UNKNOWN
    }

    private record Seen(String key, State state) {}

    final AtomicInteger repeats = new AtomicInteger();
    final AtomicInteger blocks = new AtomicInteger();

    private final long seed;
    private final Consumer<String> violation;
    private final Map<Integer, AtomicInteger> requestsByRun = new ConcurrentHashMap<>();
    private final Map<String, Seen> calls = Collections.synchronizedMap(new LinkedHashMap<>() {
        @Override
        protected boolean removeEldestEntry(Map.Entry<String, Seen> eldest) {
            return size() > 20_000;
        }
    });

    Chaos(long seed, Consumer<String> violation) {
        this.seed = seed;
        this.violation = violation;
    }

    Reply reply(ReceivedRequest request) {
        int run = Integer.parseInt(request.userTexts().get(0));
        int number =
                requestsByRun.computeIfAbsent(run, key -> new AtomicInteger()).incrementAndGet();
        SplittableRandom random = new SplittableRandom((seed * 1_000_003 + run) * 101 + number);
        if (random.nextInt(4) == 0) {
            return FAULTS.get(random.nextInt(FAULTS.size()));
        }
        // The model repeats a call that timed out; the first call of a step is the one that keeps its arguments.
        var results = request.latestToolResults();
        if (!results.isEmpty() && results.get(0).content().contains("timed out") && random.nextInt(4) != 0) {
            return Reply.toolCall(results.get(0).name(), "{\"n\":0}");
        }
        if (random.nextInt(results.isEmpty() ? 4 : 2) == 0) {
            return TEXT;
        }
        Reply reply = Reply.toolCall(tool(random), "{\"n\":" + (results.isEmpty() ? 0 : number * 10) + "}");
        for (int i = random.nextInt(3); i > 0; i--) {
            reply = reply.andToolCall(tool(random), "{\"n\":" + (number * 10 + i) + "}");
        }
        return random.nextBoolean() ? reply : reply.withReasoning("Hmm.");
    }

    /** Mostly passes. It may also reject, throw, or block past its timeout. */
    Guardrail.Verdict check(Guardrail.Subject subject) {
        String what = subject.run().runId() + subject.text();
        sometimesBlock(what);
        return switch (Math.floorMod(what.hashCode(), 61)) {
            case 0 -> Guardrail.Verdict.reject("No.");
            case 1 -> throw new IllegalStateException("Broken");
            case 2 -> Guardrail.Verdict.rewrite(subject.text());
            default -> Guardrail.Verdict.pass();
        };
    }

    /** One time in a hundred, for longer than any caller may be kept waiting. It ignores interrupts. */
    void sometimesBlock(String what) {
        if (Math.floorMod(what.hashCode(), 100) == 0) {
            blocks.incrementAndGet();
            block();
        }
    }

    static void block() {
        CompletableFuture<Boolean> over = new CompletableFuture<>();
        Threads.ENGINE.schedule(() -> over.complete(true), BLOCK.toMillis(), TimeUnit.MILLISECONDS);
        over.join();
    }

    void forget(int run) {
        requestsByRun.remove(run);
    }

    private static String tool(SplittableRandom random) {
        return TOOLS.get(random.nextInt(TOOLS.size()));
    }

    @ChaiTool
    String quick(int n, ToolContext context) {
        return succeed(begin("quick", n, context), context);
    }

    @ChaiTool
    String hang(int n, ToolContext context) throws InterruptedException {
        String call = begin("hang", n, context);
        try {
            new CountDownLatch(1).await();
            return "unreachable";
        } finally {
            end(call, context, State.UNKNOWN);
        }
    }

    @ChaiTool(maxConcurrency = 1)
    String spin(int n, ToolContext context) {
        String call = begin("spin", n, context);
        while (!context.isCancelled()) {
            Thread.onSpinWait();
        }
        return succeed(call, context);
    }

    @ChaiTool
    String stubborn(int n, ToolContext context) {
        String call = begin("stubborn", n, context);
        return later(call, context).join();
    }

    @ChaiTool
    String fail(int n, ToolContext context) {
        end(begin("fail", n, context), context, State.UNKNOWN);
        throw n % 2 == 0 ? new ToolException("No.") : new IllegalStateException("Broken");
    }

    @ChaiTool
    Mono<String> mono(int n, ToolContext context) {
        String call = begin("mono", n, context);
        end(call, context, State.UNKNOWN);
        context.onCancel(() -> sometimesBlock(call + "callback"));
        return Mono.delay(Duration.ofMillis(delay(call)), Threads.ENGINE)
                .thenReturn("done")
                .doOnCancel(() -> sometimesBlock(call));
    }

    @ChaiTool
    CompletableFuture<String> future(int n, ToolContext context) {
        return later(begin("future", n, context), context);
    }

    private CompletableFuture<String> later(String call, ToolContext context) {
        return CompletableFuture.supplyAsync(
                () -> succeed(call, context),
                task -> Threads.ENGINE.schedule(task, delay(call), TimeUnit.MILLISECONDS));
    }

    /** Up to three timeouts, so that calls end before, at and after their own and a repeat's. */
    private static long delay(String call) {
        return Math.floorMod(call.hashCode(), 3 * TOOL_TIMEOUT.toMillis());
    }

    private String begin(String tool, int n, ToolContext context) {
        String call = context.runId() + tool + n;
        Seen earlier = calls.put(call, new Seen(context.idempotencyKey(), State.RUNNING));
        if (earlier != null) {
            boolean sameKey = earlier.key.equals(context.idempotencyKey());
            repeats.addAndGet(sameKey ? 1 : 0);
            if (earlier.state == State.RUNNING
                    || earlier.state == State.SUCCEEDED_LATE
                    || (earlier.state == State.SUCCEEDED && sameKey)) {
                violation.accept(tool + " ran again after " + earlier.state);
            }
        }
        return call;
    }

    private String succeed(String call, ToolContext context) {
        end(call, context, context.isCancelled() ? State.SUCCEEDED_LATE : State.SUCCEEDED);
        return "done";
    }

    private void end(String call, ToolContext context, State state) {
        calls.put(call, new Seen(context.idempotencyKey(), state));
    }
}
