package dev.chai.agent;

import dev.chai.model.ChatModel;
import dev.chai.model.FailureReason;
import dev.chai.model.Limit;
import dev.chai.model.Memo;
import dev.chai.model.MemoryLimit;
import dev.chai.model.Message;
import dev.chai.model.ModelEvent;
import dev.chai.model.ModelException;
import dev.chai.model.ModelRequest;
import dev.chai.model.ModelRequest.Delivery;
import dev.chai.model.Part;
import dev.chai.model.ToolChoice;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;

/** Makes one run's model calls, and turns what happens in them into run events. */
final class ModelCalls {

    private final RunState run;
    private final boolean live;
    private final boolean held;
    private final Delivery delivery;
    private final ChatModel model;
    private final Memo memo;

    ModelCalls(RunState run, boolean live) {
        this.run = run;
        boolean watched = run.limits.get(Limit.FIRST_TOKEN_TIMEOUT) != 0 || run.limits.get(Limit.IDLE_TIMEOUT) != 0;
        this.live = live;
        this.memo = new Memo(run.memory);
        this.held = run.guards.cover(Guardrail.Stage.OUTPUT);
        this.delivery = live && !held ? Delivery.LIVE : watched ? Delivery.WATCHED : Delivery.PLAIN;
        this.model = run.agent.models().forRun(run.limits, run.deadlineNanos, run.watch::modelCall);
    }

    /** The model's whole reply to the history so far. */
    Mono<Message> call() {
        Call call = new Call();
        call.started(model.name());
        if (run.hasEnded()) {
            return Mono.never();
        }
        return FatalErrors.after(model.call(request()), run.onFatal)
                .doOnNext(call::on)
                .then(Mono.fromSupplier(call::completed))
                .onErrorResume(ModelException.class, failure -> {
                    call.failed(failure);
                    // Stored turns that have outgrown the model would otherwise fail every later message too.
                    return failure.reason() == FailureReason.CONTEXT_TOO_LONG
                                    && !call.spoke
                                    && run.transcript.shrinkWindow()
                            ? call()
                            : Mono.error(visible(failure));
                });
    }

    /** Streams the text that output guardrails have passed. */
    void release(String text) {
        if (live && !text.isEmpty()) {
            run.emit(new RunEvent.TextDelta(run.info, run.step, text));
        }
    }

    private ModelException visible(ModelException failure) {
        return held ? failure.withoutPartialText() : failure;
    }

    private ModelRequest request() {
        ToolChoice choice = run.settings.toolChoice();
        return new ModelRequest(
                run.settings.instructions() != null ? run.settings.instructions() : run.agent.instructions(),
                run.transcript.messages(),
                run.agent.toolbox().specs(),
                // Requiring a tool in every step would never let the model answer.
                run.step > 1 && choice.mode() == ToolChoice.Mode.REQUIRED ? ToolChoice.AUTO : choice,
                run.settings.options(),
                run.settings.outputSchema(),
                delivery,
                memo);
    }

    private final class Call {

        private final int step = run.step;
        private String name = "";
        private List<String> adjustments = List.of();
        private long attemptStart;
        private @Nullable Duration firstToken;
        private boolean spoke;
        private boolean reasoned;
        private ModelEvent.@Nullable Completed reply;

        void started(String modelName) {
            name = modelName;
            adjustments = List.of();
            beginAttempt(Duration.ZERO);
            run.emit(new RunEvent.ModelStarted(run.info, step, name));
        }

        void on(ModelEvent event) {
            if (event instanceof ModelEvent.TextDelta delta) {
                noteContent();
                spoke = true;
                run.transcript.addPartialText(delta.text());
                show(new RunEvent.TextDelta(run.info, step, delta.text()));
            } else if (event instanceof ModelEvent.ReasoningDelta delta) {
                noteContent();
                reasoned = true;
                show(new RunEvent.ReasoningDelta(run.info, step, delta.text()));
            } else if (event instanceof ModelEvent.Progress) {
                noteContent();
            } else if (event instanceof ModelEvent.Completed completed) {
                reply = completed;
            } else if (event instanceof ModelEvent.Adjusted adjusted) {
                adjustments = adjusted.adjustments();
            } else if (event instanceof ModelEvent.Retrying retry) {
                run.addUsage(retry.failure().details().usage(), false);
                beginAttempt(retry.backoff());
                run.emit(new RunEvent.ModelRetried(
                        run.info, step, name, retry.attempt(), visible(retry.failure()), retry.backoff()));
            } else if (event instanceof ModelEvent.FallingBack fallback) {
                failed(fallback.failure());
                run.emit(new RunEvent.ModelFallback(run.info, step, name, fallback.next()));
                started(fallback.next());
            }
        }

        Message completed() {
            if (reply == null) {
                throw new ModelException(FailureReason.INVALID_REPLY, name + " ended its call without a whole reply");
            }
            Message message = reply.message();
            // A server may answer a request for a stream with a plain reply, whose text a subscriber still expects.
            for (Part part : message.parts()) {
                if (!reasoned
                        && part instanceof Part.Reasoning thought
                        && !thought.text().isEmpty()) {
                    show(new RunEvent.ReasoningDelta(run.info, step, thought.text()));
                } else if (!spoke
                        && part instanceof Part.Text text
                        && !text.text().isEmpty()) {
                    show(new RunEvent.TextDelta(run.info, step, text.text()));
                }
            }
            run.memory.endReply(MemoryLimit.lengthOf(List.of(message)));
            run.addUsage(reply.usage(), true);
            Message shown = held ? new Message(message.role(), List.copyOf(message.toolCalls())) : message;
            run.emit(new RunEvent.ModelCompleted(
                    run.info,
                    step,
                    name,
                    shown,
                    reply.usage(),
                    reply.finishReason(),
                    reply.requestId(),
                    firstToken,
                    adjustments));
            return message;
        }

        void failed(ModelException failure) {
            run.memory.endReply(0);
            run.addUsage(failure.details().usage(), false);
            if (!spoke) {
                run.transcript.addPartialText(failure.details().partialText());
            }
            run.emit(new RunEvent.ModelFailed(run.info, step, name, visible(failure), adjustments));
        }

        /** Deltas that a retry may still void are shown to nobody. */
        private void show(RunEvent delta) {
            if (delivery == Delivery.LIVE) {
                run.emit(delta);
            }
        }

        private void beginAttempt(Duration after) {
            attemptStart = run.now() + after.toNanos();
            firstToken = null;
            spoke = false;
            reasoned = false;
            reply = null;
            run.transcript.clearPartialText();
        }

        private void noteContent() {
            if (firstToken == null) {
                firstToken = Duration.ofNanos(run.now() - attemptStart);
            }
        }
    }
}
