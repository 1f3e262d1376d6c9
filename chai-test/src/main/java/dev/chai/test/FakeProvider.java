package dev.chai.test;

import java.util.List;
import java.util.function.Function;

/**
 * A scripted model provider on loopback. It speaks OpenAI Chat Completions, OpenAI Responses, Anthropic Messages and
 * Gemini from one script, and tells them apart by the request's path, under any prefix.
 *
 * <pre>{@code
 * try (FakeProvider fake = FakeProvider.start()) {
 *     fake.script(Reply.toolCall("lookupOrder", "{\"id\":\"42\"}"), Reply.text("It ships today."));
 *     // Run the client against fake.baseUrl().
 *     fake.verify();
 * }
 * }</pre>
 *
 * <p>It is strict, as real providers are: a call with no result, a result with no call, an altered signature, a
 * malformed request or an option that the named model refuses gets the vendor's error and uses up no reply. It takes
 * any key or none, and bodies up to 128 MB. It is thread-safe, and runs on two daemon threads however many calls are
 * open.
 */
public final class FakeProvider implements AutoCloseable {

    private final Script script = new Script();
    private final Server server = new Server(script);

    private FakeProvider() {}

    /** Starts a server on a free port of 127.0.0.1. */
    public static FakeProvider start() {
        return new FakeProvider();
    }

    /** {@code http://127.0.0.1:port/v1}. */
    public String baseUrl() {
        return "http://127.0.0.1:" + server.port() + "/v1";
    }

    /** Appends replies, one for each request. A request that finds none gets a 400 that says so. */
    public FakeProvider script(Reply... replies) {
        script.append(List.of(replies));
        return this;
    }

    /**
     * Answers with this function whenever the script is empty. It runs on the server's threads, perhaps on both at once,
     * and must not block: to hold a reply back, use {@link Reply#after(java.util.concurrent.CompletionStage)}.
     */
    public FakeProvider respond(Function<ReceivedRequest, Reply> responder) {
        script.respond(responder);
        return this;
    }

    /** The most recent requests, oldest first and invalid ones included: up to 1,000 and 32 MB, but always the last. */
    public List<ReceivedRequest> requests() {
        return script.requests();
    }

    /** How many requests have arrived, whether or not they are still kept. */
    public int requestCount() {
        return script.requestCount();
    }

    /**
     * Waits for the request with this index, counted from 0.
     *
     * @throws AssertionError if it does not arrive within 20 seconds, or is no longer kept
     */
    public ReceivedRequest awaitRequest(int index) {
        return script.awaitRequest(index);
    }

    /** How many connections are open, idle ones included. */
    public int openConnections() {
        return server.openConnections();
    }

    /** How many requests are neither fully answered nor closed. */
    public int openCalls() {
        return server.openCalls();
    }

    /** Forgets the script, the function, the requests and the problems, and closes the connections of open calls. */
    public void reset() {
        server.clear();
        script.clear();
    }

    /**
     * Checks that the script ran as written.
     *
     * @throws AssertionError if a request found no reply or was invalid, or if replies are left over
     */
    public void verify() {
        script.verify();
    }

    /** Closes every connection and stops the server. It does not {@link #verify()}. */
    @Override
    public void close() {
        server.close();
    }
}
