package dev.chai.test;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.util.RawValue;

/** What a reply says, in no protocol's terms. */
sealed interface Payload {

    /** Bytes that are sent as they are. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared, and never changed.
    record Raw(int status, String contentType, byte[] body) implements Payload {}

    /** An error with its usual HTTP status, which a protocol may replace with its own. */
    record Failure(Cause cause, int status, String message, Duration retryAfter) implements Payload {

        Failure(Cause cause, int status, String message) {
            this(cause, status, message, Duration.ZERO);
        }
    }

    enum Cause {
        STATUS,
        RATE_LIMIT,
        OUT_OF_CREDIT,
        BAD_KEY,
        CONTEXT_TOO_LONG,
        OVERLOADED
    }

    /** A model's turn. */
    record Answer(List<Block> blocks, @Nullable Usage usage, boolean truncated) implements Payload {

        Answer with(int index, Block block) {
            List<Block> all = new ArrayList<>(blocks);
            all.add(index, block);
            return new Answer(List.copyOf(all), usage, truncated);
        }

        boolean has(Kind kind) {
            return blocks.stream().anyMatch(block -> block.kind() == kind);
        }
    }

    /** Input includes cached, and output includes reasoning. */
    record Usage(long input, long output, long cached, long reasoning) {}

    enum Kind {
        TEXT,
        REASONING,
        REFUSAL,
        CALL
    }

    /** One part of an answer. A call has a tool's name, and its deltas are the pieces of its arguments. */
    record Block(Kind kind, String name, List<String> deltas) {

        static Block of(Kind kind, String... deltas) {
            return new Block(kind, "", List.of(deltas));
        }

        static Block call(String name, String arguments) {
            int half = arguments.offsetByCodePoints(0, arguments.codePointCount(0, arguments.length()) / 2);
            return new Block(Kind.CALL, name, List.of(arguments.substring(0, half), arguments.substring(half)));
        }

        String text() {
            return String.join("", deltas);
        }

        /** A call's arguments for a protocol that embeds them: verbatim if they are JSON, and otherwise as a string. */
        Object embeddedArguments() {
            String text = text().isBlank() ? "{}" : text();
            boolean broken = Json.parse(text.getBytes(UTF_8)).isMissingNode();
            return broken ? text : new RawValue(text.replace('\n', ' ').replace('\r', ' '));
        }
    }
}
