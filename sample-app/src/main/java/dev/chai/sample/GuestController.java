package dev.chai.sample;

import dev.chai.agent.Agent;
import dev.chai.agent.AgentError;
import dev.chai.agent.RunEventSse;
import dev.chai.agent.RunResult;
import java.time.Duration;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.http.HttpStatus;
import org.springframework.http.ProblemDetail;
import org.springframework.http.ResponseEntity;
import org.springframework.http.codec.ServerSentEvent;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Flux;

/** Answers guests. It never looks at who is signed in, and remembers nothing. */
@RestController
class GuestController {

    static final String GUEST = "guest";

    record Answer(String runId, String text) {}

    // Tomcat notices the stop button or a closed tab only when it writes, so it writes often.
    static final RunEventSse SSE = RunEventSse.DEFAULT.heartbeat(Duration.ofMillis(500));

    private final Agent agent;

    GuestController(@Qualifier(GUEST) Agent agent) {
        this.agent = agent;
    }

    @PostMapping("/chat")
    Answer chat(@RequestBody Question question) {
        RunResult<String> result = agent.generate(question.askedBy(GUEST));
        return new Answer(result.runId(), result.text());
    }

    @PostMapping("/chat/stream")
    ResponseEntity<Flux<ServerSentEvent<String>>> stream(@RequestBody Question question) {
        return SSE.response(agent.stream(question.askedBy(GUEST)));
    }

    /** A provider's message can quote the prompt, so the customer gets only the reason and the run's id. */
    @ExceptionHandler
    ProblemDetail failed(AgentError error) {
        HttpStatus status = switch (error.reason()) {
            case MODEL_TIMEOUT, RUN_TIMEOUT -> HttpStatus.GATEWAY_TIMEOUT;
            case OVERLOADED, SHUTTING_DOWN -> HttpStatus.SERVICE_UNAVAILABLE;
            default -> HttpStatus.BAD_GATEWAY;
        };
        ProblemDetail problem = ProblemDetail.forStatus(status);
        problem.setProperty("reason", error.reason());
        problem.setProperty("runId", error.runId());
        return problem;
    }
}
