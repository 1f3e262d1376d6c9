package dev.chai.provider;

import dev.chai.model.FailureReason;
import dev.chai.model.ModelException;
import dev.chai.model.Part;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/** One part of a reply while it arrives. */
public final class Block {

    /** What a block holds. */
    public enum Kind {
        TEXT,
        REASONING,
        /** A tool call, whose content is its arguments. */
        CALL,
        /** Something only the provider reads, such as a hosted tool's work. Only its opaque state is kept. */
        HIDDEN
    }

    private final ReplyDraft reply;
    private final Kind kind;
    private final Pieces content = new Pieces();
    private @Nullable Pieces opaque;
    private String id = "";
    private String name = "";

    Block(ReplyDraft reply, Kind kind) {
        this.reply = reply;
        this.kind = kind;
    }

    /** Adds content, and reports it as a delta or as progress. */
    public Block append(String more) {
        if (!more.isEmpty()) {
            reply.received(kind, more);
            content.write(more);
        }
        return this;
    }

    /** Adds to the state that the provider wants back with this part. */
    public Block appendOpaque(String more) {
        if (!more.isEmpty()) {
            reply.received(Kind.HIDDEN, more);
            if (opaque == null) {
                opaque = new Pieces();
            }
            opaque.write(more);
        }
        return this;
    }

    /** Gives a call its id and name. The first of each that is not empty stays. */
    public Block identify(String callId, String toolName) {
        if (id.isEmpty() && !callId.isEmpty()) {
            reply.received(Kind.HIDDEN, callId);
            id = callId;
        }
        if (name.isEmpty() && !toolName.isEmpty()) {
            reply.received(Kind.HIDDEN, toolName);
            name = toolName;
        }
        return this;
    }

    public Kind kind() {
        return kind;
    }

    public String id() {
        return id;
    }

    public String name() {
        return name;
    }

    /** The content so far. */
    public String content() {
        return content.toString();
    }

    /** The length of the content so far. */
    public int length() {
        return content.length();
    }

    /** Whether the content so far ends with this character. */
    public boolean endsWith(char last) {
        return content.endsWith(last);
    }

    public boolean hasOpaque() {
        return opaque != null;
    }

    /** The finished part, or null if the block is empty. A call gets an id that is not yet in {@code callIds}. */
    @Nullable
    Part toPart(String issuer, Set<String> callIds) {
        Part.Opaque state = opaque == null ? null : new Part.Opaque(issuer, opaque.toString());
        String text = kind == Kind.HIDDEN ? "" : content();
        if (kind != Kind.CALL) {
            if (text.isEmpty() && state == null) {
                return null;
            }
            return kind == Kind.TEXT ? new Part.Text(text, state) : new Part.Reasoning(text, state);
        }
        if (name.isEmpty()) {
            throw new ModelException(FailureReason.INVALID_REPLY, "The reply has a tool call with no name");
        }
        while (id.isEmpty() || !callIds.add(id)) {
            id = History.portableId(ThreadLocalRandom.current().nextLong(History.PORTABLE_IDS));
        }
        return new Part.ToolCall(id, name, text.isBlank() || text.equals("null") ? "{}" : text, state);
    }
}
