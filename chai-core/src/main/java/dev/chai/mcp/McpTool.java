package dev.chai.mcp;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.chai.model.ToolSpec;
import dev.chai.tool.Tool;
import dev.chai.tool.ToolContext;
import dev.chai.tool.ToolException;
import dev.chai.tool.ToolPolicy;
import io.modelcontextprotocol.modern.McpSchema;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.util.DigestUtils;
import reactor.core.publisher.Mono;
import reactor.util.retry.Retry;
import tools.jackson.core.JacksonException;
import tools.jackson.core.type.TypeReference;

/** One tool of a server. */
record McpTool(Origin origin, McpSchema.Tool listed, ToolPolicy policy) implements Tool {

    /** What the tools of one server share. */
    record Origin(String name, Connection connection, Slots slots, Masks masks) {

        /** What went wrong, fit for a message. The exception itself may quote a secret, so it goes no further. */
        String explain(Throwable error) {
            Throwable cause = NestedExceptionUtils.getMostSpecificCause(error);
            return masks.excerpt(Objects.requireNonNullElse(
                    cause.getMessage(), cause.getClass().getSimpleName()));
        }
    }

    private static final String IDEMPOTENCY_KEY = "dev.chai/idempotencyKey";
    private static final TypeReference<Map<String, Object>> OBJECT = new TypeReference<>() {};

    @Override
    public ToolSpec spec() {
        Map<String, Object> schema = new LinkedHashMap<>(listed.inputSchema());
        schema.putIfAbsent("type", "object");
        schema.putIfAbsent("properties", Map.of());
        String description = listed.description() != null ? listed.description() : listed.title();
        return new ToolSpec(
                name(),
                origin.masks.inResult(Objects.requireNonNullElse(description, listed.name())),
                Channel.MAPPER.writeValueAsString(schema));
    }

    @Override
    public void check(String arguments) {
        read(arguments);
    }

    @Override
    public Mono<String> call(String arguments, ToolContext context) {
        Map<String, Object> values = read(arguments);
        Mono<McpSchema.CallToolResult> call = origin.connection
                .client()
                .onErrorMap(error -> failure("is not available, so the call was not sent", error))
                .flatMap(client -> client.tool(listed)
                        .arguments(values)
                        .meta(Map.of(IDEMPOTENCY_KEY, context.idempotencyKey()))
                        .call())
                .retryWhen(Retry.max(1)
                        .filter(HttpChannel.Expired.class::isInstance)
                        .onRetryExhaustedThrow((retry, last) -> failure("refused the call", last.failure())))
                .onErrorMap(
                        error -> !(error instanceof ToolException),
                        error -> failure("failed the call, which may have run", error));
        return origin.slots.run(call).mapNotNull(result -> {
            String text = Results.text(result);
            if (Boolean.TRUE.equals(result.isError())) {
                throw new ToolException(
                        text.isBlank() ? "The tool failed and gave no reason." : origin.masks.inError(text));
            }
            return text.isEmpty() ? null : origin.masks.inResult(text);
        });
    }

    @Override
    public String toString() {
        return "\"" + listed.name() + "\" of the MCP server \"" + origin.name + "\"";
    }

    /** It depends on nothing but the two names, so it stays the same when other tools come and go. */
    private String name() {
        String plain = origin.name + "_" + listed.name();
        // With no '_' in the server's name, no two pairs give one name.
        if (!origin.name.contains("_") && plain.matches("[a-zA-Z][\\w-]{0,63}")) {
            return plain;
        }
        String portable = plain.replaceAll("[^\\w-]", "_").replaceFirst("^(?=[\\d-])", "_");
        String hash = DigestUtils.md5DigestAsHex((origin.name + "\0" + listed.name()).getBytes(UTF_8));
        return portable.substring(0, Math.min(portable.length(), 55)) + "_" + hash.substring(0, 8);
    }

    private Map<String, Object> read(String arguments) {
        Map<String, Object> values;
        try {
            values = Objects.requireNonNullElse(
                    arguments.isBlank() ? null : Channel.MAPPER.readValue(arguments, OBJECT), Map.of());
        } catch (JacksonException e) {
            throw new ToolException("The arguments must be one JSON object. Correct them and call again.");
        }
        if (listed.inputSchema().get("required") instanceof List<?> required
                && !values.keySet().containsAll(required)) {
            throw new ToolException("The arguments " + required + " are all required. Add the rest and call again.");
        }
        return values;
    }

    private ToolException failure(String what, Throwable error) {
        return new ToolException("The MCP server \"" + origin.name + "\" " + what + ": " + origin.explain(error));
    }
}
