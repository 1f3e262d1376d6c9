package dev.chai.test;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The replies to come, the requests seen and what went wrong. One lock keeps request n paired with reply n. */
final class Script {

    static final Duration PATIENCE = Duration.ofSeconds(20);
    private static final int MAX_REQUESTS = 1_000;
    private static final int MAX_BYTES = 32 << 20;
    private static final int MAX_LISTED = 10;

    private final Deque<Reply> replies = new ArrayDeque<>();
    private final Deque<ReceivedRequest> recent = new ArrayDeque<>();
    private final List<String> problems = new ArrayList<>();
    private @Nullable Function<ReceivedRequest, Reply> responder;
    private @Nullable Throwable responderFailure;
    private long recentBytes;
    private int requestCount;
    private int problemCount;
    private volatile boolean servedRaw;

    static String brief(String text) {
        return text.length() <= 80 ? text : text.substring(0, 80) + "...";
    }

    synchronized void append(List<Reply> more) {
        replies.addAll(more);
    }

    synchronized void respond(Function<ReceivedRequest, Reply> function) {
        responder = function;
    }

    Reply replyTo(ReceivedRequest request) {
        int index;
        Reply scripted;
        Function<ReceivedRequest, Reply> function;
        synchronized (this) {
            index = record(request);
            if (request.prompt.violation != null) {
                return reject(index, request, "was rejected as invalid", request.prompt.violation);
            }
            scripted = replies.poll();
            if (scripted != null) {
                return served(scripted);
            }
            function = responder;
            if (function == null) {
                return reject(index, request, "had no reply", "FakeProvider's script is used up.");
            }
        }
        try {
            return served(Objects.requireNonNull(function.apply(request), "it returned null"));
        } catch (RuntimeException | AssertionError e) {
            synchronized (this) {
                responderFailure = responderFailure == null ? e : responderFailure;
                return reject(index, request, "had no reply", "FakeProvider's respond function failed: " + e);
            }
        }
    }

    private Reply served(Reply reply) {
        if (reply.payload instanceof Payload.Raw) {
            servedRaw = true;
        }
        return reply;
    }

    boolean servedRaw() {
        return servedRaw;
    }

    /** Forgets old requests until a body of this size is within the bound, or is the only one. */
    synchronized void makeRoom(int bytes) {
        while (!recent.isEmpty() && recentBytes + bytes > MAX_BYTES) {
            recentBytes -= recent.remove().size();
        }
    }

    private synchronized int record(ReceivedRequest request) {
        makeRoom(request.size());
        recent.add(request);
        recentBytes += request.size();
        if (recent.size() > MAX_REQUESTS) {
            recentBytes -= recent.remove().size();
        }
        notifyAll();
        return requestCount++;
    }

    private Reply reject(int index, ReceivedRequest request, String outcome, String reason) {
        fail("Request " + index + " (" + request + ") " + outcome + ": " + reason);
        Protocol.ErrorBody error = request.prompt.error;
        Reply reply = error == null
                ? Reply.status(400, reason)
                : Reply.raw(error.status(), "application/json", Json.write(error.json()));
        return reply.withHeader("x-should-retry", "false");
    }

    synchronized void fail(String problem) {
        if (problemCount++ < MAX_LISTED) {
            problems.add(problem);
        }
    }

    synchronized List<ReceivedRequest> requests() {
        return List.copyOf(recent);
    }

    synchronized int requestCount() {
        return requestCount;
    }

    synchronized ReceivedRequest awaitRequest(int index) {
        Objects.checkIndex(index, Integer.MAX_VALUE);
        long deadline = System.nanoTime() + PATIENCE.toNanos();
        while (requestCount <= index) {
            long left = deadline - System.nanoTime();
            if (left <= 0) {
                throw new AssertionError("Request " + index + " did not arrive within " + PATIENCE.toSeconds()
                        + " s. FakeProvider received " + requestCount + "." + bullets(problems));
            }
            try {
                TimeUnit.NANOSECONDS.timedWait(this, left);
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                throw new AssertionError("Interrupted while waiting for request " + index, e);
            }
        }
        int oldest = requestCount - recent.size();
        if (index < oldest) {
            throw new AssertionError("Request " + index + " is no longer kept. The oldest is request " + oldest + ".");
        }
        return requests().get(index - oldest);
    }

    synchronized void verify() {
        List<String> lines = new ArrayList<>(problems);
        if (problemCount > MAX_LISTED) {
            lines.add("... and " + (problemCount - MAX_LISTED) + " more");
        }
        replies.stream().limit(MAX_LISTED).forEach(reply -> lines.add("Reply left over: " + reply));
        if (replies.size() > MAX_LISTED) {
            lines.add("... and " + (replies.size() - MAX_LISTED) + " more left over");
        }
        if (!lines.isEmpty()) {
            String heading = "FakeProvider's script did not run as written (requests received: " + requestCount + "):";
            throw new AssertionError(heading + bullets(lines), responderFailure);
        }
    }

    private static String bullets(List<String> lines) {
        return lines.isEmpty() ? "" : "\n  - " + String.join("\n  - ", lines);
    }

    synchronized void clear() {
        replies.clear();
        recent.clear();
        problems.clear();
        responder = null;
        responderFailure = null;
        recentBytes = 0;
        requestCount = 0;
        problemCount = 0;
        servedRaw = false;
    }
}
