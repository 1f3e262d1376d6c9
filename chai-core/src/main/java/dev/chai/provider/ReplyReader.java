package dev.chai.provider;

/** Reads one reply of one protocol into its {@link ReplyDraft}. Fields may come in any order. */
public interface ReplyReader {

    /** Reads one JSON object: a plain reply, or an event of a stream. */
    void read(JsonReader json);

    /** The stream sent {@code [DONE]}. */
    default void done() {}

    /** Nothing more will come, so whatever was held back goes into the draft. */
    default void flush() {}
}
