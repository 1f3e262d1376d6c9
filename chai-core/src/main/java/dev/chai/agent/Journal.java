package dev.chai.agent;

import dev.chai.conversation.Turn;
import dev.chai.model.Limit;
import dev.chai.model.Message;
import dev.chai.model.Part;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import reactor.core.Disposable;
import reactor.core.Disposables;
import reactor.core.publisher.Mono;

/**
 * Decides what a run stores, and when. Nothing is stored until the model has replied, so a message that the provider
 * refuses does not spoil its conversation. The lock keeps a cancel from queueing its write ahead of one just prepared.
 */
final class Journal {

    private final RunState run;
    private final @Nullable Turn turn;
    private final @Nullable Turn conversation;

    Journal(RunState run, @Nullable Turn turn) {
        this.run = run;
        this.turn = turn;
        this.conversation = run.info.conversationId() == null ? null : turn;
    }

    /** Claims the conversation, if the run has one, and puts its window before the input. */
    synchronized Mono<Void> open() {
        String id = run.info.conversationId();
        if (conversation == null || id == null || run.hasEnded()) {
            return Mono.empty();
        }
        int window = (int) Math.min(Integer.MAX_VALUE, run.limits.get(Limit.CONVERSATION_WINDOW));
        return conversation
                .claim(id, window)
                .doOnNext(run.transcript::putHistory)
                .then();
    }

    Disposable keepClaim(Consumer<Throwable> onLost) {
        if (conversation == null) {
            return Disposables.disposed();
        }
        Duration interval = conversation.renewalInterval();
        return Mono.delay(interval, run.agent.scheduler())
                .then(Mono.defer(conversation::renew))
                .repeat()
                .doOnError(onLost)
                .onErrorComplete()
                .subscribe();
    }

    /** Stores the reply whose calls are about to run, so that after a crash they are known to have been tried. */
    synchronized Mono<Void> intent() {
        return conversation == null ? Mono.empty() : conversation.append(run.transcript.takeUnstored());
    }

    /** Stores results of the open calls, in place of any that were stored for them before. */
    synchronized Mono<Void> results(List<? extends Part> results) {
        return conversation == null ? Mono.empty() : conversation.append(asMessage(results));
    }

    synchronized Mono<Void> close(RunResult<?> result) {
        if (result.status() == RunResult.Status.COMPLETED) {
            return conversation == null ? Mono.empty() : conversation.finish(run.transcript.takeUnstored());
        }
        List<Part.ToolResult> open = run.transcript.openResults();
        List<Part.ToolResult> notRun =
                run.approvals.indexes().stream().map(open::get).toList();
        return Objects.requireNonNull(turn).pause(asMessage(notRun), run.checkpoint(), result.pendingApprovals());
    }

    /** Never fails. */
    synchronized Mono<Void> abandon() {
        if (conversation == null) {
            return Mono.empty();
        }
        return conversation.abandon(asMessage(run.transcript.hasUnstored() ? List.of() : run.transcript.openResults()));
    }

    private static List<Message> asMessage(List<? extends Part> results) {
        return results.isEmpty() ? List.of() : List.of(new Message(Message.Role.TOOL, List.copyOf(results)));
    }
}
