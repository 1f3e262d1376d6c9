package dev.chai.servers;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.util.List;
import java.util.Map;

/** Writes version 3 of GGUF, the model format of llama.cpp and Ollama, with tensors of 32-bit floats. */
final class Gguf {

    private static final int UINT32 = 4;
    private static final int INT32 = 5;
    private static final int FLOAT32 = 6;
    private static final int BOOL = 7;
    private static final int STRING = 8;
    private static final int ARRAY = 9;
    private static final int ALIGNMENT = 32;

    private final ByteArrayOutputStream out = new ByteArrayOutputStream();

    private Gguf() {}

    /** A tensor is given as its rows, and one of a single row is written as a vector. */
    static byte[] write(Map<String, Object> metadata, Map<String, float[][]> tensors) {
        Gguf file = new Gguf();
        file.out.writeBytes("GGUF".getBytes(UTF_8));
        file.number(3, 4).number(tensors.size(), 8).number(metadata.size(), 8);
        metadata.forEach((key, value) -> file.string(key).number(type(value), 4).value(value));

        Gguf data = new Gguf();
        tensors.forEach((name, rows) -> {
            boolean vector = rows.length == 1;
            file.string(name).number(vector ? 1 : 2, 4).number(rows[0].length, 8);
            if (!vector) {
                file.number(rows.length, 8);
            }
            file.number(0, 4).number(data.out.size(), 8);
            for (float[] row : rows) {
                for (float weight : row) {
                    data.value(weight);
                }
            }
            data.align();
        });
        file.align();
        file.out.writeBytes(data.out.toByteArray());
        return file.out.toByteArray();
    }

    /** The loaders want single integers unsigned, and those in a list signed. */
    private static int type(Object value) {
        if (value instanceof Integer) {
            return UINT32;
        } else if (value instanceof Float) {
            return FLOAT32;
        } else if (value instanceof Boolean) {
            return BOOL;
        }
        return value instanceof List ? ARRAY : STRING;
    }

    private void value(Object value) {
        if (value instanceof Integer integer) {
            number(integer, 4);
        } else if (value instanceof Float real) {
            number(Float.floatToIntBits(real), 4);
        } else if (value instanceof Boolean flag) {
            number(flag ? 1 : 0, 1);
        } else if (value instanceof List<?> list) {
            number(list.get(0) instanceof Integer ? INT32 : type(list.get(0)), 4)
                    .number(list.size(), 8);
            list.forEach(this::value);
        } else {
            string((String) value);
        }
    }

    private Gguf string(String text) {
        byte[] bytes = text.getBytes(UTF_8);
        number(bytes.length, 8).out.writeBytes(bytes);
        return this;
    }

    private Gguf number(long value, int bytes) {
        for (int i = 0; i < bytes; i++) {
            out.write((int) (value >>> (8 * i)));
        }
        return this;
    }

    private void align() {
        out.writeBytes(new byte[Math.floorMod(-out.size(), ALIGNMENT)]);
    }
}
