package dev.chai.provider.openai;

import dev.chai.model.internal.JsonNesting;
import dev.chai.provider.Block;
import dev.chai.provider.Json;
import dev.chai.provider.JsonReader;
import dev.chai.provider.ReplyDraft;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/**
 * Puts a Chat reply's tool calls together from their pieces. Servers omit and repeat the index, the id and the name, and
 * some send arguments again that they have sent before.
 */
final class ChatCalls {

    /** What some servers send before a call's arguments, or after them. */
    private static final JsonNode PLACEHOLDER = Json.object();

    /** One item of {@code tool_calls}. An absent index is negative, and any other absent value is empty. */
    private record Piece(int index, String id, String name, String arguments, String extra) {}

    private static final class Call {
        final Block block;
        final JsonNesting nesting = new JsonNesting();
        int pieces;
        String previous = "";
        String latest = "";

        /** The arguments are kept as a tree, so that each of many summaries does not parse them again. */
        @Nullable
        JsonNode parsed;

        Call(Block block) {
            this.block = block;
        }

        void append(String arguments) {
            if (!arguments.isEmpty()) {
                block.append(arguments);
                for (int i = 0; i < arguments.length(); i++) {
                    nesting.add(arguments.charAt(i));
                }
                pieces += arguments.isBlank() ? 0 : 1;
                previous = latest;
                latest = arguments;
                parsed = null;
            }
        }

        /** Whether these arguments cannot continue this call's, which are already whole. */
        boolean endsBefore(String arguments) {
            // Where each piece holds all so far, the brackets balance only by chance.
            return pieces > 0
                    && nesting.depth() == 0
                    && arguments.stripLeading().startsWith("{")
                    && !(pieces > 1 && latest.startsWith(previous) && arguments.startsWith(latest));
        }

        boolean holds(JsonNode arguments) {
            parsed = parsed == null ? Json.treeOrMissing(block.content()) : parsed;
            return arguments.isObject() && arguments.equals(parsed);
        }

        /** The last piece may be all the arguments, as a summary or since each piece held all so far. */
        void dropRepeatedPieces() {
            if (pieces > 1 && JsonReader.isObject(latest)) {
                String all = block.content();
                boolean repeats = latest.startsWith(previous)
                        || latest.startsWith(all.substring(0, all.length() - latest.length()));
                if (repeats && !JsonReader.isObject(all)) {
                    block.replace(latest);
                }
            }
        }
    }

    private final ReplyDraft reply;
    private final List<Call> calls = new ArrayList<>(0);
    private final Map<String, Call> byId = new HashMap<>();
    private final Map<Integer, Call> byIndex = new HashMap<>();
    private @Nullable Call latest;

    ChatCalls(ReplyDraft reply) {
        this.reply = reply;
    }

    /** Reads one item of {@code tool_calls}. */
    void read(JsonReader json) {
        Piece piece = piece(json);
        if (piece.id.isEmpty() && piece.name.isEmpty() && piece.arguments.isEmpty() && piece.extra.isEmpty()) {
            return;
        }
        Call call = reply.streamed() ? addressed(piece) : null;
        String id = piece.id;
        String arguments = piece.arguments;
        if (call != null && call.endsBefore(arguments)) {
            JsonNode sent = Json.treeOrMissing(arguments);
            // A name with no id is how some servers begin each of their calls.
            boolean sameCall = piece.name.isEmpty() || !id.isEmpty();
            if (sameCall && call.holds(PLACEHOLDER)) {
                call.block.replace("");
                call.pieces = 0;
            } else if ((sameCall && sent.equals(PLACEHOLDER)) || ((sameCall || call.pieces > 1) && call.holds(sent))) {
                arguments = "";
            } else if (!piece.name.isEmpty()) {
                // If the new call turns out equal to the call whose id it shares, the draft drops the new one.
                id = id.isEmpty() ? call.block.id() : id;
                call = null;
            }
        }
        if (call == null) {
            call = new Call(reply.add(Block.Kind.CALL));
            calls.add(call);
            byIndex.put(piece.index, call);
        }
        latest = call;
        byId.put(call.block.identify(id, piece.name).id(), call);
        call.append(arguments);
        if (!call.block.hasOpaque()) {
            call.block.appendOpaque(piece.extra);
        }
    }

    void flush() {
        calls.forEach(Call::dropRepeatedPieces);
    }

    /** The call that a streamed piece names by its index, id and name, or null if it names none. */
    private @Nullable Call addressed(Piece piece) {
        Call placed = piece.index < 0 ? latest : byIndex.get(piece.index);
        Call known = piece.id.isEmpty() ? null : byId.get(piece.id);
        Call call;
        if (piece.id.isEmpty()
                || (placed != null
                        && (placed.block.id().isEmpty() || placed.block.id().equals(piece.id)))) {
            call = placed;
        } else if (piece.name.isEmpty()) {
            call = known != null ? known : !piece.arguments.isEmpty() && piece.index >= 0 ? placed : null;
        } else {
            call = placed != null ? known : null;
        }
        boolean otherTool = call != null
                && !piece.name.isEmpty()
                && !call.block.name().isEmpty()
                && !piece.name.equals(call.block.name());
        return otherTool ? null : call;
    }

    private static Piece piece(JsonReader json) {
        int index = -1;
        String id = "";
        String name = "";
        String arguments = "";
        String extra = "";
        for (String field : json.fields()) {
            switch (field) {
                case "index" -> index = json.index();
                case "id" -> id = json.string();
                case "extra_content" -> extra = json.isObject() ? json.raw() : "";
                case "function" -> {
                    for (String inner : json.fields()) {
                        switch (inner) {
                            case "name" -> name = json.string();
                            case "arguments" -> arguments = json.raw();
                            default -> {}
                        }
                    }
                }
                default -> {}
            }
        }
        return new Piece(index, id, name, arguments, extra);
    }
}
