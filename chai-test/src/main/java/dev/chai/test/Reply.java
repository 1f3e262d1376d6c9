package dev.chai.test;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import dev.chai.test.Delivery.Fault;
import dev.chai.test.Payload.Answer;
import dev.chai.test.Payload.Block;
import dev.chai.test.Payload.Cause;
import dev.chai.test.Payload.Failure;
import dev.chai.test.Payload.Kind;
import dev.chai.test.Payload.Raw;
import dev.chai.test.Payload.Usage;
import io.netty.handler.codec.http.DefaultHttpHeaders;
import io.netty.handler.codec.http.HttpResponseStatus;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CompletionStage;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * What {@link FakeProvider} does with one request. A reply is immutable and belongs to no protocol: it is written in
 * the protocol of the request, streamed or plain as the request asks.
 *
 * <p>The faults named {@code ...After} count the deltas of a stream: text, reasoning, and the two pieces of a call's
 * arguments (one in Gemini). When the body is not a stream, they strike after the headers and half of the body. A reply
 * has one such ending; a later one replaces an earlier one.
 */
public final class Reply {

    /** The one delta of an endless reply. */
    static final String FILLER = "and so on ".repeat(100);

    final Payload payload;
    final Delivery delivery;

    private Reply(Payload payload, Delivery delivery) {
        this.payload = payload;
        this.delivery = delivery;
    }

    private static Reply of(Payload payload) {
        return new Reply(payload, new Delivery());
    }

    private static Reply of(Block block) {
        return of(new Answer(List.of(block), new Usage(10, 5, 0, 0), false));
    }

    /** An answer, streamed in these deltas. */
    public static Reply text(String... deltas) {
        return of(Block.of(Kind.TEXT, deltas));
    }

    /** An answer for typed output: a record or map as JSON, or any other value as {@code {"value": ...}}. */
    public static Reply json(Object value) {
        String json = Json.write(value);
        return text(json.startsWith("{") ? json : "{\"value\":" + json + "}");
    }

    /** A call of a tool that takes no arguments. */
    public static Reply toolCall(String name) {
        return toolCall(name, "{}");
    }

    /** A tool call whose arguments are the entries of a map or the components of a record. */
    public static Reply toolCall(String name, Object arguments) {
        return toolCall(name, Json.arguments(arguments));
    }

    /** A tool call. Arguments that are not JSON are sent too: as a string, where the protocol has an object. */
    public static Reply toolCall(String name, String argumentsJson) {
        return of(Block.call(name, argumentsJson));
    }

    /** The model declines to answer. */
    public static Reply refusal(String text) {
        return of(Block.of(Kind.REFUSAL, text));
    }

    /** An error with this HTTP status. */
    public static Reply status(int status) {
        return status(status, HttpResponseStatus.valueOf(status).reasonPhrase());
    }

    /** An error with this HTTP status and message. */
    public static Reply status(int status, String message) {
        return of(new Failure(Cause.STATUS, checkStatus(status), message));
    }

    /** A 429 that says when to try again: in headers, or for Gemini in the body. */
    public static Reply rateLimited(Duration hint) {
        return of(new Failure(Cause.RATE_LIMIT, 429, "Rate limit reached. Please try again later.", checkTime(hint)));
    }

    /** The account has no credit or quota left. */
    public static Reply outOfCredit() {
        String message = "You exceeded your current quota, please check your plan and billing details.";
        return of(new Failure(Cause.OUT_OF_CREDIT, 429, message));
    }

    /** The key is refused, in a message that quotes it in full. */
    public static Reply badKey() {
        return of(new Failure(Cause.BAD_KEY, 401, "Incorrect API key provided: "));
    }

    /** The prompt does not fit the model's context window. */
    public static Reply contextTooLong() {
        return of(new Failure(Cause.CONTEXT_TOO_LONG, 400, "Your input exceeds the context window of this model."));
    }

    /**
     * Exactly these bytes, whatever the request asks for. They may hold another server's signatures and call ids, so
     * from this reply until {@link FakeProvider#reset()} the origin of those is not checked.
     */
    public static Reply raw(int status, String contentType, byte[] body) {
        checkHeader("content-type", contentType);
        return of(new Raw(checkStatus(status), contentType, body.clone()));
    }

    /** As {@link #raw(int, String, byte[])}, in UTF-8. */
    public static Reply raw(int status, String contentType, String body) {
        return raw(status, contentType, body.getBytes(UTF_8));
    }

    /** Sends no byte, and keeps the connection open. */
    public static Reply hang() {
        return text().fault(Fault.HANG, 0);
    }

    /** Sends no byte, and resets the connection. */
    public static Reply reset() {
        return text().fault(Fault.RESET, 0);
    }

    /** Sends content for ever, as fast as the client reads it. */
    public static Reply endless() {
        return text(FILLER).fault(Fault.ENDLESS, 0);
    }

    /** Sends one event, or one plain body, that never ends, as fast as the client reads it. */
    public static Reply endlessEvent() {
        return text(FILLER).fault(Fault.ENDLESS_EVENT, 0);
    }

    /** Adds a tool call to the same turn. */
    public Reply andToolCall(String name, String argumentsJson) {
        return with(answer().with(answer().blocks().size(), Block.call(name, argumentsJson)));
    }

    /** Adds a tool call to the same turn, with arguments from a map or a record. */
    public Reply andToolCall(String name, Object arguments) {
        return andToolCall(name, Json.arguments(arguments));
    }

    /** Adds text to the same turn. */
    public Reply andText(String... deltas) {
        return with(answer().with(answer().blocks().size(), Block.of(Kind.TEXT, deltas)));
    }

    /** Opens the turn with reasoning, signed where the protocol signs it. */
    public Reply withReasoning(String... deltas) {
        return with(answer().with(0, Block.of(Kind.REASONING, deltas)));
    }

    /** Reports these token counts. The default is 10 in and 5 out. */
    public Reply withUsage(long input, long output) {
        return withUsage(input, output, 0, 0);
    }

    /** Reports these token counts, where input includes cached and output includes reasoning. */
    public Reply withUsage(long input, long output, long cached, long reasoning) {
        check(0 <= cached && cached <= input, "Input tokens include cached tokens, and neither is negative");
        check(0 <= reasoning && reasoning <= output, "Output tokens include reasoning tokens, and neither is negative");
        return with(new Answer(answer().blocks(), new Usage(input, output, cached, reasoning), answer().truncated()));
    }

    /** Reports no token counts. */
    public Reply withoutUsage() {
        return with(new Answer(answer().blocks(), null, answer().truncated()));
    }

    /** Ends the turn at the output token limit. */
    public Reply truncated() {
        return with(new Answer(answer().blocks(), answer().usage(), true));
    }

    /** Sets a response header, in place of any that the protocol sets by that name. */
    public Reply withHeader(String name, String value) {
        checkHeader(name, value);
        return sent(how -> how.headers.put(name, value));
    }

    /** Flushes the body in pieces that end at these byte offsets. Offsets outside the body are ignored. */
    public Reply splitAt(int... offsets) {
        return sent(how ->
                how.splits = Arrays.stream(offsets).sorted().distinct().boxed().toList());
    }

    /** Sends nothing until this time has passed. */
    public Reply after(Duration delay) {
        return sent(how -> how.delay = checkTime(delay));
    }

    /** Sends nothing until the latch completes, in whatever way. */
    public Reply after(CompletionStage<?> latch) {
        return sent(how -> how.latch = latch);
    }

    /** Sends a delta, or a sixteenth of a plain body, per interval, and ends properly. */
    public Reply drip(Duration interval) {
        return sent(how -> how.drip = checkTime(interval));
    }

    /** Drips and never ends: a stream repeats its last delta, and a plain body goes on with spaces. */
    public Reply dripForever(Duration interval) {
        return drip(interval).fault(Fault.DRIP_FOREVER, 0);
    }

    /** Falls silent after this many deltas, and keeps the connection open. */
    public Reply stallAfter(int deltas) {
        return fault(Fault.STALL_AFTER, deltas);
    }

    /** Sends only keep-alives after this many deltas. */
    public Reply pingAfter(int deltas, Duration interval) {
        return fault(Fault.PING_AFTER, deltas).sent(how -> how.ping = checkTime(interval));
    }

    /** Ends the HTTP body cleanly after this many deltas, with no end marker. */
    public Reply cutAfter(int deltas) {
        return fault(Fault.CUT_AFTER, deltas);
    }

    /** Resets the connection after this many deltas. */
    public Reply resetAfter(int deltas) {
        return fault(Fault.RESET_AFTER, deltas);
    }

    /** Reports overload inside a 200 after this many deltas. A plain reply is a 200 whose whole body is the error. */
    public Reply errorAfter(int deltas) {
        return fault(Fault.ERROR_AFTER, deltas);
    }

    /** Leaves the connection stale: the next request on it gets a reset, is not recorded and uses up no reply. */
    public Reply thenResetOnReuse() {
        return sent(how -> how.resetOnReuse = true);
    }

    @Override
    public String toString() {
        String fault = delivery.fault == Fault.NONE ? "" : " [" + words(delivery.fault) + "]";
        if (payload instanceof Answer answer) {
            Stream<String> blocks = answer.blocks().stream()
                    .map(b -> words(b.kind()) + " " + b.name() + "(" + Script.brief(b.text()) + ")");
            return blocks.collect(joining(" and ")) + fault;
        } else if (payload instanceof Failure failure) {
            return words(failure.cause()) + " " + failure.status() + fault;
        }
        return "raw " + ((Raw) payload).status() + fault;
    }

    private static String words(Enum<?> constant) {
        return constant.name().toLowerCase(Locale.ROOT).replace('_', ' ');
    }

    private Answer answer() {
        if (payload instanceof Answer answer) {
            return answer;
        }
        throw new IllegalStateException("Only a text, tool call or refusal has content and usage, but this is " + this);
    }

    private Reply with(Answer answer) {
        return new Reply(answer, delivery);
    }

    private Reply fault(Fault fault, int deltas) {
        check(deltas >= 0, "The number of deltas is negative: " + deltas);
        return sent(how -> {
            how.fault = fault;
            how.deltas = deltas;
        });
    }

    private Reply sent(Consumer<Delivery> change) {
        Delivery copy = delivery.copy();
        change.accept(copy);
        return new Reply(payload, copy);
    }

    private static int checkStatus(int status) {
        check(status >= 200 && status <= 599, "A status is from 200 to 599, not " + status);
        return status;
    }

    private static Duration checkTime(Duration time) {
        check(!time.isNegative(), "The duration is negative: " + time);
        return time;
    }

    private static void checkHeader(String name, String value) {
        new DefaultHttpHeaders().set(name, value);
    }

    private static void check(boolean condition, String message) {
        if (!condition) {
            throw new IllegalArgumentException(message);
        }
    }
}
