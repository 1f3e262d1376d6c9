package dev.chai.test;

import dev.chai.test.Payload.Answer;
import dev.chai.test.Payload.Failure;
import io.netty.handler.codec.http.HttpRequest;
import java.util.Map;
import tools.jackson.databind.JsonNode;

/** One provider's wire format and rules. */
interface Protocol {

    /** An error as this protocol reports it. */
    record ErrorBody(int status, Object json) {}

    String name();

    /** Whether a path, without its query, is this protocol's endpoint under some prefix. */
    boolean serves(String path);

    /** Fills in the prompt, and tells it of each rule that the request breaks. */
    void read(HttpRequest http, JsonNode body, Prompt prompt);

    /** Writes the answer's events, and returns the body that says the same in a plain reply. */
    Object answer(Answer answer, Prompt prompt, String requestId, Events events);

    ErrorBody error(Failure failure, String requestId);

    /** The event that reports an error inside a stream. */
    String errorEvent(Failure failure, String requestId);

    default String keepAlive() {
        return ": keep-alive\n\n";
    }

    Map<String, String> headers(String requestId);

    /** Whether a rate limit's delay is told in headers. */
    default boolean hintsInHeaders() {
        return true;
    }
}
