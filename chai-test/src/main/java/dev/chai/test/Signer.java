package dev.chai.test;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Base64;
import java.util.HexFormat;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Issues ids and signatures that one server can recognise without storing them: a random nonce, then a digest of the
 * server's secret, the nonce and the subject. They catch a client's mistakes, and are no defence against forgery.
 */
final class Signer {

    private static final int NONCE_LENGTH = 16;
    private static final int DIGEST_LENGTH = 12;

    private final String secret = nonce();

    static String nonce() {
        return HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextLong());
    }

    /** A call id that tells whether this model reasoned before the call, so that lost reasoning is noticed. */
    String callId(String prefix, boolean afterReasoning, String model) {
        return prefix + token(afterReasoning ? "reasoned " + model : "call");
    }

    boolean cameAfterReasoning(String callId, String model) {
        return endsWithToken(callId, "reasoned " + model);
    }

    /** 28 hexadecimal digits, different each time. */
    private String token(String subject) {
        String nonce = nonce();
        return nonce + digest(nonce, subject);
    }

    private boolean endsWithToken(String text, String subject) {
        int start = text.length() - NONCE_LENGTH - DIGEST_LENGTH;
        return start >= 0 && text.endsWith(digest(text.substring(start, start + NONCE_LENGTH), subject));
    }

    /** A token in padded Base64, as providers' signatures are. */
    String sign(String subject) {
        return Base64.getEncoder().encodeToString(token(subject).getBytes(UTF_8));
    }

    boolean signed(String signature, String subject) {
        try {
            String token = new String(Base64.getDecoder().decode(signature), UTF_8);
            return token.length() == NONCE_LENGTH + DIGEST_LENGTH && endsWithToken(token, subject);
        } catch (IllegalArgumentException notBase64) {
            return false;
        }
    }

    private String digest(String nonce, String subject) {
        UUID digest = UUID.nameUUIDFromBytes((secret + nonce + subject).getBytes(UTF_8));
        return HexFormat.of().toHexDigits(digest.getLeastSignificantBits(), DIGEST_LENGTH);
    }
}
