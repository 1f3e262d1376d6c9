package dev.chai.conversation.internal;

import org.springframework.util.Assert;

/** Checks the names and ids that become keys of rows. */
public final class Keys {

    private static final int MAX_LENGTH = 255;

    private Keys() {}

    /** Returns {@code text} if a database can hold it unchanged as a key, and throws otherwise. */
    public static String requireKey(String what, String text) {
        Assert.isTrue(
                isKey(text),
                () -> "The " + what + " must be 1 to " + MAX_LENGTH + " characters of text, with no control character");
        return text;
    }

    public static boolean isKey(String text) {
        return !text.isBlank()
                && text.length() <= MAX_LENGTH
                && text.codePoints()
                        .noneMatch(c -> Character.isISOControl(c) || Character.getType(c) == Character.SURROGATE);
    }
}
