package dev.chai.conversation.internal;

import dev.chai.model.Part;

/** A tool call that a turn writes ahead, before the call runs. */
public final class CallIntent {

    final String callId;
    final String tool;
    final String fingerprint;
    final String idempotencyKey;

    /** The place in the turn that is kept for a late result; negative until the call has been noted. */
    int lateSeq = -1;

    /** Calls of one tool with equal arguments have the same {@code fingerprint}. */
    public CallIntent(Part.ToolCall call, String fingerprint, String idempotencyKey) {
        this.callId = call.id();
        this.tool = call.name();
        this.fingerprint = fingerprint;
        this.idempotencyKey = idempotencyKey;
    }

    public String idempotencyKey() {
        return idempotencyKey;
    }
}
