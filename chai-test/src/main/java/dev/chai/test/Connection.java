package dev.chai.test;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.chai.test.Delivery.Fault;
import dev.chai.test.Response.Then;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOption;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.socket.SocketChannel;
import io.netty.handler.codec.PrematureChannelClosureException;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.DefaultHttpContent;
import io.netty.handler.codec.http.DefaultLastHttpContent;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpUtil;
import io.netty.handler.codec.http.HttpVersion;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** One client connection: reads its requests and plays the replies. All of it runs on the connection's event loop. */
@SuppressWarnings("FutureReturnValueIgnored") // A failed write closes the channel, which ends the call.
final class Connection extends SimpleChannelInboundHandler<FullHttpRequest> {

    /** Some systems drop unread bytes on a reset, so the client gets a moment to read what came before it. */
    private static final Duration BEFORE_RESET = Duration.ofMillis(20);

    private final Server server;
    private final Script script;
    private final SocketChannel channel;
    private final CompletableFuture<Boolean> closedByClient = new CompletableFuture<>();
    private @Nullable Future<?> timer;
    private volatile boolean answering;
    private boolean keepAlive;
    private boolean stale;
    private boolean closedByServer;

    Connection(Server server, Script script, SocketChannel channel) {
        this.server = server;
        this.script = script;
        this.channel = channel;
    }

    boolean answering() {
        return answering;
    }

    /** Forgets a pending fault, and closes the connection if a call is open on it. */
    io.netty.util.concurrent.Future<?> clear() {
        return channel.eventLoop().submit(() -> {
            stale = false;
            if (answering) {
                close();
            }
        });
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, FullHttpRequest http) {
        if (stale) {
            reset();
            return;
        }
        if (answering) {
            script.fail("A request was sent before the previous one on its connection was answered.");
            close();
            return;
        }
        if (http.decoderResult().isFailure()) {
            Throwable cause = http.decoderResult().cause();
            refuse(HttpResponseStatus.BAD_REQUEST, "Not valid HTTP: " + cause);
            return;
        }
        String path = http.uri().split("\\?", 2)[0];
        Protocol protocol = server.protocolAt(path);
        if (protocol == null || !http.method().equals(HttpMethod.POST)) {
            refuse(HttpResponseStatus.NOT_FOUND, "No protocol has the endpoint " + http.method() + " " + path);
            return;
        }
        ReceivedRequest request = read(protocol, http);
        answering = true;
        keepAlive = HttpUtil.isKeepAlive(http);
        Reply reply = script.replyTo(request);
        Response response = new Response(reply, request);
        Delivery delivery = reply.delivery;
        delivery.latch.whenCompleteAsync(
                (value, error) -> later(delivery.delay, () -> begin(response, delivery)), channel.eventLoop());
    }

    private ReceivedRequest read(Protocol protocol, FullHttpRequest http) {
        // Before parsing, which takes several times a huge body's size.
        script.makeRoom(http.content().readableBytes());
        byte[] body = ByteBufUtil.getBytes(http.content());
        JsonNode json = Json.parse(body);
        Prompt prompt = new Prompt(!script.servedRaw());
        prompt.require(json.isObject(), "The body is not a JSON object, or repeats a field.");
        protocol.read(http, json, prompt);
        prompt.endOfHistory();
        int port = channel.remoteAddress().getPort();
        return new ReceivedRequest(protocol, prompt, http.uri(), http.headers(), body, port, closedByClient);
    }

    private void begin(Response response, Delivery delivery) {
        if (delivery.fault == Fault.RESET) {
            reset();
        } else if (delivery.fault != Fault.HANG) {
            keepAlive &= HttpUtil.isKeepAlive(response.head);
            HttpUtil.setKeepAlive(response.head, keepAlive);
            channel.write(response.head);
            send(response, delivery, 0);
        }
    }

    private void send(Response response, Delivery delivery, int index) {
        byte[] piece = response.pieces.get(index);
        if (index + 1 < response.pieces.size()) {
            write(piece, delivery.drip, () -> send(response, delivery, index + 1));
        } else if (response.then == Then.REPEAT) {
            repeat(piece, response);
        } else if (response.then == Then.RESET) {
            write(piece, BEFORE_RESET, this::reset);
        } else if (response.then == Then.STALL) {
            write(piece, Duration.ZERO, () -> {});
        } else {
            // Before the write, so that a client that has its answer never sees its call as open.
            answering = false;
            stale = delivery.resetOnReuse;
            finish(new DefaultLastHttpContent(Unpooled.wrappedBuffer(piece)));
        }
    }

    private void repeat(byte[] piece, Response response) {
        write(piece, response.repeatInterval, () -> repeat(response.repeated, response));
    }

    /** Goes on only once the socket has taken the bytes, which is what honours backpressure. */
    private void write(byte[] bytes, Duration pause, Runnable next) {
        channel.writeAndFlush(new DefaultHttpContent(Unpooled.wrappedBuffer(bytes)))
                .addListener(written -> {
                    if (written.isSuccess()) {
                        later(pause, next);
                    }
                });
    }

    private void later(Duration pause, Runnable step) {
        if (channel.isActive()) {
            timer = channel.eventLoop().schedule(step, TimeUnit.NANOSECONDS.convert(pause), TimeUnit.NANOSECONDS);
        }
    }

    private void refuse(HttpResponseStatus status, String message) {
        script.fail(message);
        byte[] body =
                Json.write(Json.obj("error", Json.obj("message", message))).getBytes(UTF_8);
        FullHttpResponse response =
                new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, status, Unpooled.wrappedBuffer(body));
        response.headers().set("content-type", "application/json").set("content-length", body.length);
        keepAlive = false;
        HttpUtil.setKeepAlive(response, false);
        finish(response);
    }

    private void finish(Object last) {
        channel.writeAndFlush(last).addListener(written -> {
            if (written.isSuccess() && !keepAlive) {
                close();
            }
        });
    }

    private void reset() {
        if (channel.isActive()) {
            channel.config().setOption(ChannelOption.SO_LINGER, 0);
            close();
        }
    }

    private void close() {
        closedByServer = true;
        answering = false;
        channel.close();
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        if (timer != null) {
            timer.cancel(false);
        }
        server.closed(this);
        closedByClient.complete(!closedByServer && !server.closing());
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable error) {
        if (error instanceof IOException || error instanceof PrematureChannelClosureException) {
            channel.close();
        } else {
            script.fail("FakeProvider could not answer a request: " + error);
            close();
        }
    }
}
