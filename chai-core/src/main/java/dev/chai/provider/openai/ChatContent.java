package dev.chai.provider.openai;

import dev.chai.provider.Block;
import dev.chai.provider.ReplyDraft;
import org.jspecify.annotations.Nullable;
import org.springframework.util.StringUtils;

/**
 * A reply's content, of which a leading {@code <think>} element is reasoning and the rest is the answer. Only what may
 * still turn out to be one of the two tags is held back. Where the server's prompt supplied the opening tag, the
 * reasoning is known as such only at the end.
 */
final class ChatContent {

    private static final String OPEN = "<think>";
    private static final String CLOSE = "</think>";

    /** Bounds the white space that is held back before the opening tag. */
    private static final int MAX_HELD = 64;

    private enum State {
        START,
        THINKING,
        AFTER_THINKING,
        ANSWER
    }

    private final ReplyDraft reply;
    private State state = State.START;
    private String held = "";
    private @Nullable Block answer;

    ChatContent(ReplyDraft reply) {
        this.reply = reply;
    }

    void append(String more) {
        if (more.isEmpty()) {
            return;
        }
        String text = held.isEmpty() ? more : held + more;
        held = "";
        switch (state) {
            case START -> start(text);
            case THINKING -> think(text);
            case AFTER_THINKING -> answer(text.stripLeading());
            case ANSWER -> answer(text);
        }
    }

    void flush() {
        if (state == State.THINKING) {
            reply.at(0, Block.Kind.REASONING).append(held);
            reply.needsCalls("The reply ended inside <think>, with no answer");
        } else {
            answer(held);
        }
        if (answer != null && !reply.has(0, Block.Kind.REASONING)) {
            moveUnopenedReasoning(answer);
        }
    }

    /** A closing tag that begins a line, outside a code block and with none to open it, is no part of an answer. */
    private void moveUnopenedReasoning(Block block) {
        String text = block.content();
        int close = text.indexOf(CLOSE);
        if (close < 0 || (close > 0 && text.charAt(close - 1) != '\n')) {
            return;
        }
        String before = text.substring(0, close);
        if (!before.contains(OPEN) && StringUtils.countOccurrencesOf(before, "```") % 2 == 0) {
            block.replace(text.substring(close + CLOSE.length()).stripLeading());
            reply.at(0, Block.Kind.REASONING).replace(before);
        }
    }

    private void start(String text) {
        String visible = text.stripLeading();
        if (visible.startsWith(OPEN)) {
            state = State.THINKING;
            think(visible.substring(OPEN.length()));
        } else if (OPEN.startsWith(visible) && text.length() <= MAX_HELD) {
            held = text;
            reply.hold("");
        } else {
            answer(text);
        }
    }

    private void think(String text) {
        Block reasoning = reply.at(0, Block.Kind.REASONING);
        int close = text.indexOf(CLOSE);
        if (close >= 0) {
            reasoning.append(text.substring(0, close));
            state = State.AFTER_THINKING;
            answer(text.substring(close + CLOSE.length()).stripLeading());
            return;
        }
        int last = text.lastIndexOf('<');
        int certain = last >= 0 && CLOSE.startsWith(text.substring(last)) ? last : text.length();
        reasoning.append(text.substring(0, certain));
        held = text.substring(certain);
        if (certain == 0) {
            reply.hold("");
        }
    }

    private void answer(String text) {
        if (!text.isEmpty()) {
            state = State.ANSWER;
            answer = (answer == null ? reply.add(Block.Kind.TEXT) : answer).append(text);
        }
    }
}
