package dev.chai.provider;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.chai.model.ModelRequest;
import dev.chai.model.ToolSpec;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ConcurrentLruCache;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** Assembles one model's requests from pieces that are each encoded once: settings, tools and messages. */
final class RequestEncoder {

    private static final byte[] CLOSE_ARRAY = {']'};
    private static final byte[] CLOSE_OBJECT = {'}'};

    private static final List<String> OUTPUT_LIMITS =
            List.of("/max_completion_tokens", "/max_tokens", "/max_output_tokens", "/generationConfig/maxOutputTokens");

    /**
     * @param pieces to be sent one after another. They are shared, so nobody may change them
     * @param outputLimit the limit in tokens that they hold, or the largest number if there is none
     * @param bound what the reply's reasoning is bound to, if the model binds it
     * @param adjustments a sentence for each way in which the request differs from what was asked
     */
    record Body(
            List<byte[]> pieces, long outputLimit, @Nullable BoundReasoning bound, List<String> adjustments) {}

    /** The request up to its first message, and whether an item, such as a system message, is already in the array. */
    private static final class Opening {
        final byte[] bytes;
        final boolean hasItem;
        final long outputLimit;
        final @Nullable String boundSettings;

        Opening(String text, long outputLimit, @Nullable String boundSettings) {
            this.boundSettings = boundSettings;
            this.outputLimit = outputLimit;
            this.bytes = text.getBytes(UTF_8);
            this.hasItem = !text.endsWith("[");
        }
    }

    /** The {@code tools} field with the comma before it, or nothing. */
    private static final class Tools {
        final List<ToolSpec> source;
        final byte[] bytes;

        Tools(List<ToolSpec> source, ArrayNode declarations) {
            this.source = source;
            this.bytes = (declarations.isEmpty() ? "" : ",\"tools\":" + declarations).getBytes(UTF_8);
        }
    }

    private final Target target;
    private final RequestWriter writer;
    private final String historyField;
    private final String issuer;
    private final @Nullable JsonNode extraBody;
    private final ConcurrentLruCache<RequestSettings, Opening> openings = new ConcurrentLruCache<>(16, this::opening);
    private volatile @Nullable Tools tools;

    RequestEncoder(Protocol protocol, Target target, String issuer, @Nullable JsonNode extraBody) {
        this.target = target;
        this.writer = protocol.writer(target);
        this.historyField = protocol.historyField();
        this.issuer = issuer;
        this.extraBody = extraBody;
    }

    Body encode(ModelRequest request) {
        History history = request.memo().of(this, () -> new History(writer, issuer));
        // A run's calls come one at a time, but nothing stops a caller from subscribing to one request twice.
        synchronized (history) {
            byte[] declared = tools(request.tools());
            Opening usual = openingOf(request, false);
            List<byte[]> messages = history.encode(request.messages(), checksum(usual.boundSettings, declared));
            Opening opening = history.unsignedTurn() ? openingOf(request, true) : usual;
            List<byte[]> pieces = new ArrayList<>(messages.size() + 5);
            pieces.add(opening.bytes);
            if (opening.hasItem && !messages.isEmpty()) {
                pieces.add(History.COMMA);
            }
            pieces.addAll(messages);
            Collections.addAll(pieces, CLOSE_ARRAY, declared, CLOSE_OBJECT);
            return new Body(pieces, opening.outputLimit, history.nextReasoning(), List.of());
        }
    }

    private Opening openingOf(ModelRequest request, boolean unsignedTurn) {
        return openings.get(new RequestSettings(
                request.instructions(),
                request.tools().isEmpty() ? null : request.toolChoice(),
                request.options(),
                request.outputSchema(),
                request.streamed(),
                unsignedTurn));
    }

    private static @Nullable Long checksum(@Nullable String boundSettings, byte[] declared) {
        if (boundSettings == null) {
            return null;
        }
        CRC32C checksum = new CRC32C();
        checksum.update(boundSettings.getBytes(UTF_8));
        checksum.update(declared);
        return checksum.getValue();
    }

    private Opening opening(RequestSettings asked) {
        // A fallback model inherits what was chosen for another.
        RequestSettings settings = target.cannotReason() ? asked.withoutReasoning() : asked;
        ObjectNode body = writer.settings(target.refusesForcedCalls() ? settings.withoutForcedCall() : settings);
        if (extraBody != null) {
            Json.merge(body, extraBody);
            body.remove("tools");
        }
        // The history goes last, so that cutting off "]}" leaves its array open.
        JsonNode leading = body.remove(historyField);
        String text =
                body.set(historyField, leading == null ? Json.array() : leading).toString();
        // Some servers take a negative limit for none.
        long outputLimit = OUTPUT_LIMITS.stream()
                .mapToLong(field -> body.at(field).asLong(0))
                .filter(limit -> limit > 0)
                .findFirst()
                .orElse(Long.MAX_VALUE);
        return new Opening(text.substring(0, text.length() - 2), outputLimit, writer.boundSettings(body));
    }

    @SuppressWarnings("ReferenceEquality") // An agent passes the same list on every call.
    private byte[] tools(List<ToolSpec> specs) {
        Tools known = tools;
        if (known == null || known.source != specs) {
            ArrayNode declarations = specs.isEmpty() ? Json.array() : writer.tools(specs);
            if (extraBody != null) {
                extraBody.path("tools").forEach(declarations::add);
            }
            known = new Tools(specs, declarations);
            tools = known;
        }
        return known.bytes;
    }
}
