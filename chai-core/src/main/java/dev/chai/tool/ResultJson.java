package dev.chai.tool;

import java.io.OutputStream;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.json.JsonMapper;

/** Writes one agent's tool results as JSON. Agents make it; applications have no need to. */
public final class ResultJson {

    public ResultJson(@Nullable JsonMapper application) {}

    public static ResultJson of(@Nullable JsonMapper application) {
        return new ResultJson(application);
    }

    public void check(Tool tool) {}

    void write(OutputStream out, Object value) {
        Json.MAPPER.writeValue(out, value);
    }
}
