package dev.chai.provider;

import java.util.Arrays;
import org.springframework.core.io.buffer.DataBuffer;

/** A growing buffer of bytes from the network. The bytes are on the heap, so no way of ending a call can leak them. */
final class HeapBuffer {

    private static final byte[] EMPTY = {};

    /** Room for the chunk that passes the limit, so that noticing the excess takes no further copy. */
    private static final int SLACK = 64 * 1024;

    private final int expectedLimit;
    byte[] array = EMPTY;
    int length;

    HeapBuffer(int expectedLimit) {
        this.expectedLimit = expectedLimit;
    }

    void append(DataBuffer chunk) {
        int count = chunk.readableByteCount();
        if (length + count > array.length) {
            long doubled = array.length * 2L;
            long roomy = doubled * 3 / 2 > expectedLimit ? (long) expectedLimit + SLACK : doubled;
            array = Arrays.copyOf(array, (int) Math.max(length + count, roomy));
        }
        chunk.read(array, length, count);
        length += count;
    }

    /** Moves a range toward the front, and gives its new end. */
    int move(int start, int end, int newStart) {
        if (start != newStart) {
            System.arraycopy(array, start, array, newStart, end - start);
        }
        return newStart + end - start;
    }
}
