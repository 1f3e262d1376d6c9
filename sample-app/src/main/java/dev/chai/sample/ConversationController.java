package dev.chai.sample;

import static dev.chai.sample.GuestController.SSE;

import dev.chai.agent.Agent;
import dev.chai.agent.Decision;
import dev.chai.conversation.ConversationStore;
import dev.chai.conversation.PendingApproval;
import dev.chai.model.Message;
import dev.chai.model.Part;
import java.security.Principal;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.http.codec.ServerSentEvent;
import org.springframework.web.bind.annotation.DeleteMapping;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;
import reactor.core.publisher.Flux;

/** A signed-in customer's one conversation. Its id is the customer's name, so no request can name another's. */
@RestController
@RequestMapping("/conversation")
class ConversationController {

    record Conversation(String customer, List<Line> lines, List<PendingApproval> pending) {}

    /** A message without what a customer should not see: reasoning, arguments and results. */
    record Line(Message.Role role, String text, List<String> tools) {
        static Line of(Message message) {
            List<String> tools =
                    message.toolCalls().stream().map(Part.ToolCall::name).toList();
            return new Line(message.role(), message.text(), tools);
        }
    }

    record Choice(
            String runId,
            String callId,
            boolean approved,
            @Nullable String reason) {}

    private static final int TURNS_SHOWN = 50;

    private final Agent agent;
    private final ConversationStore store;

    ConversationController(@Qualifier("support") Agent agent, ConversationStore store) {
        this.agent = agent;
        this.store = store;
    }

    @GetMapping
    Conversation read(Principal user) {
        List<Line> lines =
                Objects.requireNonNull(store.messages(agent.name(), user.getName(), TURNS_SHOWN)
                                .block())
                        .stream()
                        .filter(message -> message.role() != Message.Role.TOOL)
                        .map(Line::of)
                        .toList();
        return new Conversation(user.getName(), lines, pending(user));
    }

    @DeleteMapping
    void clear(Principal user) {
        store.delete(agent.name(), user.getName()).block();
    }

    @PostMapping("/messages")
    ResponseEntity<Flux<ServerSentEvent<String>>> say(@RequestBody Question question, Principal user) {
        return SSE.response(agent.stream(question.askedBy(user.getName()).conversation(user.getName())));
    }

    /** Chai resumes any run that it is asked to, so the check that this one is the user's own belongs here. */
    @PostMapping("/decisions")
    ResponseEntity<Flux<ServerSentEvent<String>>> decide(@RequestBody Choice choice, Principal user) {
        PendingApproval call = pending(user).stream()
                .filter(own ->
                        own.runId().equals(choice.runId()) && own.callId().equals(choice.callId()))
                .findFirst()
                .orElseThrow(() -> new ResponseStatusException(HttpStatus.NOT_FOUND, "No such call waits for you"));
        Decision decision = choice.approved()
                ? Decision.approve(call.callId(), user.getName())
                : Decision.deny(call.callId(), user.getName(), choice.reason());
        return SSE.response(agent.resumeStream(call.runId(), decision));
    }

    private List<PendingApproval> pending(Principal user) {
        return Objects.requireNonNull(
                store.pendingInConversation(agent.name(), user.getName()).block());
    }
}
