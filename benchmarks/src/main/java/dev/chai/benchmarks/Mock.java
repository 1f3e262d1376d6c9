package dev.chai.benchmarks;

import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.handler.codec.http.HttpObjectAggregator;
import io.netty.handler.codec.http.HttpRequestDecoder;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import java.io.File;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.security.KeyStore;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.KeyManagerFactory;
import org.jspecify.annotations.Nullable;

/**
 * The provider, in a process of its own, on one thread. It replays {@link Replies}, so that it costs far less than any
 * client. It prints its plain and TLS ports, and ends when its standard input does.
 */
@SuppressWarnings("FutureReturnValueIgnored")
public final class Mock {

    private final EventLoopGroup loop = new MultiThreadIoEventLoopGroup(1, NioIoHandler.newFactory());
    private final Replies replies = new Replies();
    private final Map<String, Job> jobs = new HashMap<>();
    private final List<Runnable> held = new ArrayList<>();
    private final List<Long> closedLateMicros = new ArrayList<>();
    private boolean holding;
    private long bytes;

    private Mock() {}

    public static void main(String[] args) throws Exception {
        char[] password = Benchmarks.KEY_STORE_PASSWORD.toCharArray();
        KeyManagerFactory keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
        keys.init(KeyStore.getInstance(new File(args[0]), password), password);
        Mock mock = new Mock();
        System.out.println(mock.listen(null) + " "
                + mock.listen(SslContextBuilder.forServer(keys).build()));
        System.in.readAllBytes();
        System.exit(0);
    }

    private int listen(@Nullable SslContext tls) throws InterruptedException {
        Channel server = new ServerBootstrap()
                .group(loop)
                .channel(NioServerSocketChannel.class)
                .option(ChannelOption.SO_BACKLOG, 8192)
                .childHandler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        if (tls != null) {
                            channel.pipeline().addLast(tls.newHandler(channel.alloc()));
                        }
                        channel.pipeline()
                                .addLast(new HttpRequestDecoder(), new HttpObjectAggregator(256 << 20), new Handler());
                    }
                })
                .bind("127.0.0.1", 0)
                .sync()
                .channel();
        return ((InetSocketAddress) server.localAddress()).getPort();
    }

    private final class Handler extends SimpleChannelInboundHandler<FullHttpRequest> {

        @Override
        protected void channelRead0(ChannelHandlerContext context, FullHttpRequest request) throws Exception {
            Channel channel = context.channel();
            String path = request.uri();
            if (path.startsWith("/control/")) {
                channel.writeAndFlush(Replies.plain("text/plain", control(path.substring("/control/".length()))));
                return;
            }
            Job job = jobs.computeIfAbsent(path, key -> Job.parse(key.substring(1, key.indexOf('/', 1))));
            String body = request.content().toString(StandardCharsets.ISO_8859_1);
            int question = body.lastIndexOf(Job.QUESTION);
            int results = 0;
            for (int at = body.indexOf(Job.RESULT, question); at >= 0; at = body.indexOf(Job.RESULT, at + 1)) {
                results++;
            }
            List<ByteBuf> reply = replies.get(job, path, results, () -> ByteBufUtil.getBytes(request.content()));
            bytes += body.length()
                    + reply.stream().mapToLong(ByteBuf::readableBytes).sum();
            int deadlineAt = holding ? body.indexOf("deadline ", question) : -1;
            if (deadlineAt >= 0) {
                long deadline = Long.parseLong(body.substring(deadlineAt + 9, body.indexOf('.', deadlineAt)));
                channel.closeFuture().addListener(closed -> closedLateMicros.add(micros() - deadline));
            } else if (holding) {
                held.add(() -> send(channel, reply, 0, 0));
            } else {
                send(channel, reply, 0, job.number("paceMillis", 0));
            }
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
            if (!(cause instanceof IOException)) {
                System.err.println(cause);
            }
            context.close();
        }
    }

    static long micros() {
        return ChronoUnit.MICROS.between(Instant.EPOCH, Instant.now());
    }

    private void send(Channel channel, List<ByteBuf> pieces, int index, int paceMillis) {
        channel.writeAndFlush(pieces.get(index).retainedDuplicate(), channel.voidPromise());
        if (index + 1 < pieces.size()) {
            loop.schedule(() -> send(channel, pieces, index + 1, paceMillis), paceMillis, TimeUnit.MILLISECONDS);
        }
    }

    private String control(String command) {
        return switch (command) {
            case "hold" -> {
                holding = true;
                closedLateMicros.clear();
                yield "0";
            }
            case "release" -> {
                holding = false;
                held.forEach(Runnable::run);
                held.clear();
                yield "0";
            }
            case "held" -> Integer.toString(held.size());
            case "closed" -> Integer.toString(closedLateMicros.size());
            case "closed-late" -> Long.toString(Meter.percentile(closedLateMicros, 99));
            case "bytes" -> Long.toString(bytes);
            default -> throw new IllegalArgumentException(command);
        };
    }
}
