package dev.chai.provider;

import java.io.Writer;
import java.util.ArrayList;
import java.util.List;

/** Text that grows in segments, since one doubling buffer would need several times the reply limit. */
final class SegmentedText extends Writer {

    private static final int SEGMENT = 16 * 1024;

    private final List<CharSequence> full = new ArrayList<>();
    private CharSequence tail = "";
    private int length;

    @Override
    public void write(String more) {
        if (tail.length() == 0) {
            tail = more;
        } else if (tail.length() + more.length() > SEGMENT) {
            full.add(tail.toString());
            tail = more;
        } else {
            tail = (tail instanceof StringBuilder open ? open : new StringBuilder(tail)).append(more);
        }
        length += more.length();
    }

    @Override
    public void write(char[] chars, int offset, int count) {
        write(new String(chars, offset, count));
    }

    int length() {
        return length;
    }

    @Override
    public String toString() {
        if (full.isEmpty()) {
            return tail.toString();
        }
        List<CharSequence> all = new ArrayList<>(full);
        all.add(tail);
        return String.join("", all);
    }

    @Override
    public void flush() {}

    @Override
    public void close() {}
}
