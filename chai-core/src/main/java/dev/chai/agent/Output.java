package dev.chai.agent;

import dev.chai.tool.JsonType;
import java.lang.reflect.Type;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The type of a run's answer.
 *
 * @param schema null for plain text
 */
record Output<T>(@Nullable String schema, Function<String, T> reader) {

    private static final Output<String> TEXT = new Output<>(null, text -> text);

    @SuppressWarnings("unchecked")
    static <T> Output<T> of(Type type) {
        if (type.equals(String.class)) {
            return (Output<T>) TEXT;
        }
        JsonType<T> json = JsonType.of(type);
        return new Output<>(json.schema(), text -> json.read(withoutCodeFence(text)));
    }

    /** Throws a {@code ToolException} with errors that the model can correct. */
    T read(String text) {
        return reader.apply(text);
    }

    /** Models without a schema mode tend to answer in a Markdown code block. */
    private static String withoutCodeFence(String text) {
        String trimmed = text.strip();
        int body = trimmed.indexOf('\n');
        return trimmed.startsWith("```") && trimmed.endsWith("```") && body > 0
                ? trimmed.substring(body, trimmed.length() - 3)
                : text;
    }
}
