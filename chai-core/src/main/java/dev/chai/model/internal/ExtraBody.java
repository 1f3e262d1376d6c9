package dev.chai.model.internal;

import org.springframework.util.Assert;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Checks the fields that an application adds to requests. */
public final class ExtraBody {

    private static final String NOT_AN_OBJECT = "extra-body must be one JSON object, such as {\"top_k\": 40}";

    private ExtraBody() {}

    /** The fields, or an {@link IllegalArgumentException} that does not quote them, as they may hold a secret. */
    public static JsonNode parse(String text, String... historyFields) {
        JsonNode extra;
        try {
            extra = JsonMapper.shared().readTree(text);
        } catch (JacksonException e) {
            throw new IllegalArgumentException(NOT_AN_OBJECT);
        }
        Assert.isTrue(extra.isObject(), NOT_AN_OBJECT);
        forbid(extra, "model", "stream");
        forbid(extra, historyFields);
        Assert.isTrue(!extra.has("tools") || extra.get("tools").isArray(), "\"tools\" in extra-body must be an array");
        return extra;
    }

    private static void forbid(JsonNode extra, String... fields) {
        for (String field : fields) {
            Assert.isTrue(!extra.has(field), () -> "extra-body must not set \"" + field + "\", which Chai writes");
        }
    }
}
