package dev.chai.agent;

import dev.chai.model.Limit;
import dev.chai.model.Part;
import dev.chai.model.ToolChoice;
import dev.chai.tool.ToolExecution;
import dev.chai.tool.ToolJob;
import dev.chai.tool.ToolOutcome;
import dev.chai.tool.ToolOutcome.Status;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** Makes one run's tool calls, giving each exactly one result. */
final class ToolCalls {

    private final RunState run;
    private final Repeats repeats = new Repeats();

    ToolCalls(RunState run) {
        this.run = run;
    }

    /** Completes when the results of all of a step's calls are in the history, in call order. */
    Mono<Void> run(List<Part.ToolCall> calls) {
        List<Call> all = new ArrayList<>(calls.size());
        for (int i = 0; i < calls.size(); i++) {
            all.add(new Call(i, calls.get(i), run.toolCalls - calls.size() + i + 1));
        }
        Mono<Void> work = run.agent.settings().parallelTools()
                ? together(all)
                : Flux.fromIterable(all)
                        .concatMap(call -> together(List.of(call)))
                        .then();
        return work.doOnSuccess(done -> run.transcript.closeCalls());
    }

    /** Their timeouts begin at one instant, so that the thread which one frees by timing out starts no other. */
    private Mono<Void> together(List<Call> calls) {
        calls.forEach(Call::announce);
        long since = run.now();
        List<Mono<?>> work = new ArrayList<>(calls.size());
        for (Call call : calls) {
            work.add(run.watch.toolCall(call.call, call.tool != null, Mono.defer(() -> call.admit(since))));
        }
        return Mono.when(work);
    }

    private final class Call {

        private final int step = run.step;
        private final int index;
        private final Part.ToolCall call;
        private final String idempotencyKey;
        private final Toolbox.@Nullable Entry tool;
        private final Duration timeout;

        Call(int index, Part.ToolCall call, int numberInRun) {
            this.index = index;
            this.call = call;
            this.idempotencyKey = run.info.runId() + "-" + numberInRun;
            this.tool = run.agent.toolbox().find(call.name());
            Duration own = tool == null ? null : tool.policy().timeout();
            this.timeout = own != null && run.request.limits.get(Limit.TOOL_TIMEOUT) == 0
                    ? own
                    : Duration.ofMillis(run.limits.get(Limit.TOOL_TIMEOUT));
        }

        void announce() {
            run.emit(new RunEvent.ToolStarted(run.info, step, call, tool != null, timeout));
        }

        Mono<ToolOutcome> admit(long since) {
            if (run.hasEnded()) {
                return Mono.never();
            }
            if (tool == null) {
                return reject("There is no tool named \"" + call.name() + "\". The tools are "
                        + run.agent.toolbox().names() + ".");
            }
            if (run.request.toolChoice.mode() == ToolChoice.Mode.NONE) {
                return reject("Tools may not be called in this run. Answer without them.");
            }
            run.transcript.callStarts(index, call);
            return attempt(tool, since);
        }

        /** Runs the tool, unless the same call timed out earlier and may still have, or has had, its effect. */
        private Mono<ToolOutcome> attempt(Toolbox.Entry tool, long since) {
            Repeats.Earlier earlier = repeats.find(call);
            if (earlier == null || tool.policy().idempotent()) {
                return execute(execution(tool, earlier == null ? idempotencyKey : earlier.idempotencyKey(), since));
            }
            Duration left = timeout.minusNanos(run.now() - since);
            return Mono.fromFuture(earlier.ending(), true)
                    .singleOptional()
                    .timeout(left, Mono.just(Optional.empty()), run.agent.scheduler())
                    .flatMap(ended -> {
                        if (ended.isEmpty()) {
                            return end(ToolOutcome.error(Status.TIMED_OUT, ToolJob.timeoutMessage(call, timeout)));
                        }
                        if (ended.get().hadEffect()) {
                            return end(ended.get());
                        }
                        Execution again = execution(tool, earlier.idempotencyKey(), since);
                        // Of two repeats in one step, one runs and the other waits for it.
                        return repeats.replace(call, earlier, again.asEarlier())
                                ? execute(again)
                                : attempt(tool, since);
                    });
        }

        private Execution execution(Toolbox.Entry tool, String key, long since) {
            ToolJob job = new ToolJob(
                    tool.tool(),
                    tool.policy(),
                    call,
                    run.info.runId(),
                    key,
                    run.request.context,
                    since,
                    timeout,
                    run.deadline,
                    run::hasEnded,
                    (int) Math.min(Integer.MAX_VALUE, run.limits.get(Limit.MAX_TOOL_RESULT_BYTES)));
            return new Execution(key, new ToolExecution(job, run.agent.executor(), run.agent.scheduler()));
        }

        private Mono<ToolOutcome> execute(Execution execution) {
            return execution.work.run().doOnCancel(() -> watch(execution)).doOnNext(outcome -> {
                ended(outcome);
                if (outcome.status() == Status.TIMED_OUT) {
                    repeats.timedOut(call, execution.asEarlier());
                    watch(execution);
                }
            });
        }

        private void watch(Execution execution) {
            execution.work.whenLate(late -> run.emit(new RunEvent.ToolFinishedLate(run.info, step, call, late)));
        }

        private Mono<ToolOutcome> reject(String message) {
            return end(ToolOutcome.error(Status.REJECTED, message));
        }

        private Mono<ToolOutcome> end(ToolOutcome outcome) {
            ended(outcome);
            return Mono.just(outcome);
        }

        private void ended(ToolOutcome outcome) {
            run.transcript.callEnded(index, call, outcome);
            run.emit(
                    switch (outcome.status()) {
                        case SUCCEEDED -> new RunEvent.ToolCompleted(run.info, step, call, outcome);
                        case TIMED_OUT, EXPIRED -> new RunEvent.ToolTimedOut(run.info, step, call, outcome, timeout);
                        default -> new RunEvent.ToolFailed(run.info, step, call, outcome);
                    });
        }
    }

    private record Execution(String idempotencyKey, ToolExecution work) {
        Repeats.Earlier asEarlier() {
            return new Repeats.Earlier(idempotencyKey, work.ending());
        }
    }
}
