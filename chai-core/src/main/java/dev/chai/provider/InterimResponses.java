package dev.chai.provider;

import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.handler.codec.http.HttpResponse;
import io.netty.handler.codec.http.LastHttpContent;
import io.netty.util.ReferenceCountUtil;

/** Drops a connection's 1xx responses, such as 103 Early Hints. Reactor Netty takes all but a 100 for the answer. */
final class InterimResponses extends ChannelInboundHandlerAdapter {

    private boolean dropping;

    @Override
    public void channelRead(ChannelHandlerContext context, Object message) {
        if (message instanceof HttpResponse response) {
            int status = response.status().code();
            // After a 101 no HTTP follows.
            dropping = status / 100 == 1
                    && status != 101
                    && response.decoderResult().isSuccess();
        }
        if (!dropping) {
            context.fireChannelRead(message);
            return;
        }
        ReferenceCountUtil.release(message);
        if (message instanceof LastHttpContent) {
            dropping = false;
            // The client reads on demand, and has seen nothing that would make it ask again.
            context.read();
        }
    }
}
