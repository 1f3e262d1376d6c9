package dev.chai.sample;

import dev.chai.agent.RunRequest;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpStatus;
import org.springframework.web.server.ResponseStatusException;

record Question(@Nullable String message) {

    /** The customer goes to the tools as a context value, which the model can neither see nor choose. */
    RunRequest askedBy(String customer) {
        if (message == null || message.isBlank()) {
            throw new ResponseStatusException(HttpStatus.BAD_REQUEST, "message is missing or blank");
        }
        return RunRequest.of(message).context(OrderTools.CUSTOMER, customer);
    }
}
