package dev.chai.provider;

import dev.chai.model.FailureReason;
import dev.chai.model.ModelException;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.buffer.UnpooledByteBufAllocator;
import io.netty.channel.embedded.EmbeddedChannel;
import io.netty.handler.codec.DecoderException;
import io.netty.handler.codec.compression.JdkZlibDecoder;
import io.netty.handler.codec.compression.ZlibWrapper;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.core.io.buffer.DefaultDataBufferFactory;
import reactor.core.publisher.Flux;

/**
 * Inflates one response's body, no faster than it is read. Chai asks for no compression, but some gateways apply it
 * anyway. The HTTP client's own decompressor would queue all that a read from the socket inflates to.
 */
final class Compression {

    /** Deflate expands up to 1,032 times, so this much input gives less than 64 kB. */
    private static final int SLICE_BYTES = 60;

    private static final ByteBufAllocator HEAP = new UnpooledByteBufAllocator(false);

    private final String encoding;
    private final EmbeddedChannel decoder;

    private Compression(String encoding, JdkZlibDecoder zlib) {
        this.encoding = encoding;
        this.decoder = new EmbeddedChannel(zlib);
        decoder.config().setAllocator(HEAP);
    }

    /** The body without its {@code Content-Encoding}. A value that names no compression changes nothing. */
    static Flux<DataBuffer> undo(String contentEncoding, Flux<DataBuffer> body) {
        String encoding = contentEncoding.strip().toLowerCase(Locale.ROOT);
        return switch (encoding) {
            case "gzip", "x-gzip" -> inflate(body, encoding, true);
            case "deflate" -> inflate(body, encoding, false);
            case "br", "zstd", "compress" ->
                body.map(chunk -> {
                    DataBufferUtils.release(chunk);
                    throw new ModelException(
                            FailureReason.INVALID_REPLY,
                            "The reply is compressed with " + encoding + ", and Chai reads only gzip and deflate");
                });
            default -> body;
        };
    }

    private static Flux<DataBuffer> inflate(Flux<DataBuffer> body, String encoding, boolean gzip) {
        return Flux.using(
                // Gzip may come as several members, and deflate with or without its zlib header.
                () -> new Compression(
                        encoding, gzip ? new JdkZlibDecoder(true, 0) : new JdkZlibDecoder(ZlibWrapper.ZLIB_OR_NONE, 0)),
                compression -> body.map(Compression::slices)
                        .concatMapIterable(slices -> slices, 1)
                        .map(compression::inflate),
                Compression::close);
    }

    private static List<byte[]> slices(DataBuffer chunk) {
        byte[] bytes = new byte[chunk.readableByteCount()];
        DataBufferUtils.release(chunk.read(bytes));
        List<byte[]> slices = new ArrayList<>();
        for (int start = 0; start < bytes.length; start += SLICE_BYTES) {
            slices.add(Arrays.copyOfRange(bytes, start, Math.min(start + SLICE_BYTES, bytes.length)));
        }
        return slices;
    }

    // Synchronized with close, which a cancel calls on its own thread.
    private synchronized DataBuffer inflate(byte[] slice) {
        DataBuffer inflated = DefaultDataBufferFactory.sharedInstance.allocateBuffer(0);
        if (!decoder.isOpen()) {
            return inflated;
        }
        try {
            decoder.writeInbound(Unpooled.wrappedBuffer(slice));
        } catch (DecoderException e) {
            throw new ModelException(
                    FailureReason.INVALID_REPLY, "The reply is not valid " + encoding + ": " + e.getMessage());
        }
        for (ByteBuf piece = decoder.readInbound(); piece != null; piece = decoder.readInbound()) {
            inflated.write(ByteBufUtil.getBytes(piece));
            piece.release();
        }
        return inflated;
    }

    private synchronized void close() {
        try {
            decoder.finishAndReleaseAll();
        } catch (DecoderException e) {
            // Closing decodes what is left, which fails again if the body was broken.
        }
    }
}
