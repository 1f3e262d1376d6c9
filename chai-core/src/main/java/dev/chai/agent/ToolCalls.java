package dev.chai.agent;

import dev.chai.conversation.DecidedApproval;
import dev.chai.conversation.internal.CallIntent;
import dev.chai.model.Part;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** Makes the tool calls of a step. Each ends with exactly one result in the transcript, or waits for an approval. */
final class ToolCalls {

    private final RunState run;

    ToolCalls(RunState run) {
        this.run = run;
    }

    Mono<Void> run(List<Part.ToolCall> asked) {
        List<OneCall> calls = new ArrayList<>(asked.size());
        for (int i = 0; i < asked.size(); i++) {
            calls.add(new OneCall(run, i, asked.get(i), asked.size()));
        }
        Mono<Void> ready = Mono.empty();
        if (calls.stream().anyMatch(OneCall::needsScreening)) {
            ready = Flux.fromIterable(calls)
                    .filter(OneCall::needsScreening)
                    .flatMap(OneCall::screen)
                    .then();
        }
        return ready.then(Mono.defer(() -> {
            calls.removeIf(call -> !call.admit());
            return writeAheadAndRun(calls, List.of());
        }));
    }

    /** Runs the approved calls of the step at which the run paused, and answers the denied ones. */
    Mono<Void> resume(List<DecidedApproval> decisions) {
        List<Part.ToolResult> open = run.transcript.openResults();
        List<OneCall> calls = new ArrayList<>();
        List<Part.ToolResult> intents = new ArrayList<>();
        for (DecidedApproval decision : decisions) {
            int index = run.approvals.decided(decision.call());
            Part.ToolCall stored = new Part.ToolCall(
                    open.get(index).callId(),
                    decision.call().tool(),
                    decision.call().arguments());
            OneCall call = new OneCall(run, index, stored, open.size());
            call.decide(decision);
            calls.add(call);
            if (decision.approved()) {
                intents.add(Part.ToolResult.unknown(stored));
            }
        }
        return writeAheadAndRun(calls, intents);
    }

    private Mono<Void> writeAheadAndRun(List<OneCall> calls, List<Part.ToolResult> unknown) {
        if (!run.journal.hasConversation()) {
            return all(calls);
        }
        List<CallIntent> intents =
                calls.stream().map(OneCall::intent).filter(Objects::nonNull).toList();
        return run.journal.writeAhead(intents, unknown).then(Mono.defer(() -> all(calls)));
    }

    private Mono<Void> all(List<OneCall> calls) {
        return run.agent.settings().parallelTools()
                ? together(calls)
                : Flux.fromIterable(calls)
                        .concatMap(call -> together(List.of(call)))
                        .then();
    }

    /** Their timeouts begin at one instant, so that the thread which one frees by timing out starts no other. */
    private Mono<Void> together(List<OneCall> calls) {
        calls.forEach(OneCall::announce);
        long since = run.now();
        if (calls.size() == 1) {
            return calls.get(0).run(since);
        }
        return Mono.when(calls.stream().map(call -> call.run(since)).toList());
    }
}
