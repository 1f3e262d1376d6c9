package dev.chai.resilience.internal;

import dev.chai.model.FailureReason;
import dev.chai.model.Message;
import dev.chai.model.ModelEvent;
import dev.chai.model.ModelException;
import dev.chai.model.ModelRequest;
import dev.chai.model.Part;
import java.util.List;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Flux;

/** Fails an attempt whose reply has neither text nor a tool call. An instance serves one model call. */
final class EmptyReplyCheck {

    private static final String MESSAGE = "The model gave an empty reply";

    private record Rejected(ModelEvent.Completed reply, ModelException failure) {}

    private volatile @Nullable Rejected latest;

    static boolean caused(ModelException failure) {
        return failure.getMessage().startsWith(MESSAGE);
    }

    void rejectIfEmpty(ModelEvent event) {
        if (event instanceof ModelEvent.Completed reply && isEmpty(reply.message())) {
            var details =
                    new ModelException.Details(null, reply.finishReason(), reply.requestId(), null, reply.usage(), "");
            var failure = new ModelException(FailureReason.PROVIDER_ERROR, MESSAGE, true, details, null);
            latest = new Rejected(reply, failure);
            throw failure;
        }
    }

    /** After tool results a model may have nothing to add, so the last attempt's empty reply is accepted. */
    Flux<ModelEvent> acceptAfterToolResults(Flux<ModelEvent> attempts, ModelRequest request) {
        List<Message> messages = request.messages();
        if (messages.isEmpty() || messages.get(messages.size() - 1).role() != Message.Role.TOOL) {
            return attempts;
        }
        return attempts.onErrorResume(failure -> {
            Rejected last = latest;
            return last != null && last.failure.equals(failure) ? Flux.just(last.reply) : Flux.error(failure);
        });
    }

    private static boolean isEmpty(Message message) {
        for (Part part : message.parts()) {
            if (part instanceof Part.Text text ? !text.text().isBlank() : !(part instanceof Part.Reasoning)) {
                return false;
            }
        }
        return true;
    }
}
