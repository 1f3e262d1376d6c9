package dev.chai.test;

import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.SocketChannel;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.handler.codec.http.HttpDecoderConfig;
import io.netty.handler.codec.http.HttpObjectAggregator;
import io.netty.handler.codec.http.HttpServerCodec;
import io.netty.util.concurrent.Future;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** The listening socket, its two threads and its open connections. */
final class Server {

    static final int MAX_REQUEST_BYTES = 128 << 20;

    private final Signer signer = new Signer();
    private final List<Protocol> protocols =
            List.of(new OpenAiChat(), new OpenAiResponses(signer), new Anthropic(signer), new Gemini(signer));
    private final Set<Connection> connections = ConcurrentHashMap.newKeySet();
    private final EventLoopGroup loops;
    private final int port;
    private volatile boolean closing;

    Server(Script script) {
        // Plain threads: BlockHound would police Netty's own kind, and blame the code under test for this server.
        ThreadFactory threads = task -> {
            Thread thread = new Thread(task, "fake-provider");
            thread.setDaemon(true);
            return thread;
        };
        loops = new MultiThreadIoEventLoopGroup(2, threads, NioIoHandler.newFactory());
        ChannelFuture bound = new ServerBootstrap()
                .group(loops)
                .channel(NioServerSocketChannel.class)
                .option(ChannelOption.SO_BACKLOG, 16_384)
                .childHandler(new ChannelInitializer<SocketChannel>() {
                    @Override
                    protected void initChannel(SocketChannel channel) {
                        accept(channel, script);
                    }
                })
                .bind("127.0.0.1", 0)
                .awaitUninterruptibly();
        if (!bound.isSuccess()) {
            close();
            throw new IllegalStateException("FakeProvider cannot listen on 127.0.0.1", bound.cause());
        }
        port = ((InetSocketAddress) bound.channel().localAddress()).getPort();
    }

    private void accept(SocketChannel channel, Script script) {
        HttpObjectAggregator aggregator = new HttpObjectAggregator(MAX_REQUEST_BYTES);
        // The default copies the whole body again after every 1,024 pieces.
        aggregator.setMaxCumulationBufferComponents(Integer.MAX_VALUE);
        Connection connection = new Connection(this, script, channel);
        connections.add(connection);
        channel.pipeline()
                .addLast(new HttpServerCodec(new HttpDecoderConfig().setMaxChunkSize(1 << 16)), aggregator, connection);
    }

    int port() {
        return port;
    }

    @Nullable
    Protocol protocolAt(String path) {
        return protocols.stream().filter(p -> p.serves(path)).findFirst().orElse(null);
    }

    int openConnections() {
        return connections.size();
    }

    int openCalls() {
        return (int) connections.stream().filter(Connection::answering).count();
    }

    void closed(Connection connection) {
        connections.remove(connection);
    }

    void clear() {
        connections.stream().map(Connection::clear).toList().forEach(Server::await);
    }

    boolean closing() {
        return closing;
    }

    void close() {
        closing = true;
        await(loops.shutdownGracefully(0, 1, TimeUnit.SECONDS));
    }

    private static void await(Future<?> task) {
        task.awaitUninterruptibly(Script.PATIENCE.toMillis());
    }
}
