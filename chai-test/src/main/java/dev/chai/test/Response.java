package dev.chai.test;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.chai.test.Delivery.Fault;
import dev.chai.test.Payload.Answer;
import dev.chai.test.Payload.Cause;
import dev.chai.test.Payload.Failure;
import dev.chai.test.Payload.Raw;
import io.netty.handler.codec.http.DefaultHttpResponse;
import io.netty.handler.codec.http.HttpResponse;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpUtil;
import io.netty.handler.codec.http.HttpVersion;
import java.io.ByteArrayOutputStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A reply as bytes for one request, with its fault applied: a head, pieces to flush, and what happens then. */
final class Response {

    enum Then {
        END,
        STALL,
        RESET,
        REPEAT
    }

    private static final Failure OVERLOADED = new Failure(Cause.OVERLOADED, 503, "The server is overloaded.");
    private static final int DRIPS = 16;

    final HttpResponse head = new DefaultHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.OK);
    List<byte[]> pieces = new ArrayList<>();
    Then then = Then.END;
    byte[] repeated = {' '};
    Duration repeatInterval = Duration.ZERO;

    private final String requestId = Signer.nonce();
    private final ReceivedRequest request;
    private final Protocol protocol;
    private final Delivery delivery;
    private boolean stream;

    Response(Reply reply, ReceivedRequest request) {
        this.request = request;
        this.protocol = request.protocol;
        this.delivery = reply.delivery;
        protocol.headers(requestId).forEach(head.headers()::set);
        if (reply.payload instanceof Answer answer) {
            write(answer);
        } else if (reply.payload instanceof Failure failure) {
            write(failure);
        } else if (reply.payload instanceof Raw raw) {
            body(raw.status(), raw.contentType(), raw.body());
        }
        applyFault();
        if (!delivery.splits.isEmpty()) {
            pieces = split(joined(), delivery.splits.stream().mapToInt(offset -> offset));
        } else if (delivery.drip.isZero()) {
            pieces = List.of(joined());
        } else if (!stream) {
            byte[] body = joined();
            pieces = split(body, IntStream.range(1, DRIPS).map(i -> (int) ((long) body.length * i / DRIPS)));
        }
        if (stream || pieces.size() > 1 || delivery.fault != Fault.NONE) {
            HttpUtil.setTransferEncodingChunked(head, true);
        } else {
            HttpUtil.setContentLength(head, pieces.get(0).length);
        }
        delivery.headers.forEach(head.headers()::set);
    }

    private void write(Answer answer) {
        stream = request.streamed();
        Events events = new Events(stream);
        Object plain = protocol.answer(answer, request.prompt, requestId, events);
        if (stream) {
            head.headers().set("content-type", "text/event-stream; charset=utf-8");
            events.finish().forEach(piece -> pieces.add(piece.getBytes(UTF_8)));
            repeated = (events.repeatable().isEmpty() ? protocol.keepAlive() : events.repeatable()).getBytes(UTF_8);
        } else {
            json(200, plain);
        }
    }

    private void write(Failure failure) {
        boolean quotesKey = failure.cause() == Cause.BAD_KEY;
        Failure told = quotesKey ? new Failure(Cause.BAD_KEY, failure.status(), failure.message() + key()) : failure;
        Protocol.ErrorBody error = protocol.error(told, requestId);
        json(error.status(), error.json());
        if (failure.cause() == Cause.RATE_LIMIT && protocol.hintsInHeaders()) {
            long millis = failure.retryAfter().toMillis();
            head.headers().set("retry-after", (millis + 999) / 1000).set("retry-after-ms", millis);
        }
    }

    private String key() {
        return Stream.of("x-api-key", "x-goog-api-key", "api-key", "authorization")
                .map(request::header)
                .filter(Objects::nonNull)
                .map(value -> value.replaceFirst("^Bearer ", ""))
                .findFirst()
                .orElse("(none)");
    }

    private void json(int status, Object json) {
        body(status, "application/json", Json.write(json).getBytes(UTF_8));
    }

    private void body(int status, String contentType, byte[] body) {
        head.setStatus(HttpResponseStatus.valueOf(status)).headers().set("content-type", contentType);
        pieces = List.of(body);
    }

    private void applyFault() {
        switch (delivery.fault) {
            case NONE, HANG, RESET -> {}
            case CUT_AFTER -> stopEarly(Then.END);
            case STALL_AFTER -> stopEarly(Then.STALL);
            case RESET_AFTER -> stopEarly(Then.RESET);
            case PING_AFTER -> {
                stopEarly(Then.REPEAT);
                repeated = (stream ? protocol.keepAlive() : " ").getBytes(UTF_8);
                repeatInterval = delivery.ping;
            }
            case ERROR_AFTER -> {
                if (stream) {
                    stopEarly(Then.END);
                    pieces.add(protocol.errorEvent(OVERLOADED, requestId).getBytes(UTF_8));
                } else {
                    json(200, protocol.error(OVERLOADED, requestId).json());
                }
            }
            case DRIP_FOREVER -> {
                keep(Integer.MAX_VALUE, Math.max(0, pieces.get(0).length - 1), Then.REPEAT);
                repeatInterval = delivery.drip;
            }
            case ENDLESS, ENDLESS_EVENT -> {
                if (stream && delivery.fault == Fault.ENDLESS) {
                    keep(Integer.MAX_VALUE, 0, Then.REPEAT);
                } else {
                    String body = new String(joined(), UTF_8);
                    pieces = List.of(
                            body.substring(0, body.indexOf(Reply.FILLER)).getBytes(UTF_8));
                    repeated = Reply.FILLER.getBytes(UTF_8);
                    then = Then.REPEAT;
                }
                repeated = new String(repeated, UTF_8).repeat(16).getBytes(UTF_8);
            }
        }
    }

    private void stopEarly(Then next) {
        keep(delivery.deltas, pieces.get(0).length / 2, next);
    }

    /** Keeps a stream's opening and some deltas but never its ending, or some bytes of any other body. */
    private void keep(int deltas, int bytes, Then next) {
        pieces = stream
                ? new ArrayList<>(pieces.subList(0, 1 + Math.min(deltas, pieces.size() - 2)))
                : List.of(Arrays.copyOf(pieces.get(0), bytes));
        then = next;
    }

    private byte[] joined() {
        ByteArrayOutputStream all = new ByteArrayOutputStream();
        pieces.forEach(all::writeBytes);
        return all.toByteArray();
    }

    private static List<byte[]> split(byte[] body, IntStream offsets) {
        List<byte[]> parts = new ArrayList<>();
        int start = 0;
        for (int end : offsets.toArray()) {
            if (start < end && end < body.length) {
                parts.add(Arrays.copyOfRange(body, start, end));
                start = end;
            }
        }
        parts.add(Arrays.copyOfRange(body, start, body.length));
        return parts;
    }
}
