package dev.chai.agent.internal;

import java.security.NoSuchAlgorithmException;
import java.security.SecureRandom;
import java.util.HexFormat;

/** Unguessable run ids. {@code UUID.randomUUID()} reads a device file, which an event loop must not do. */
public final class RunIds {

    private final SecureRandom random;

    public RunIds() {
        try {
            random = SecureRandom.getInstance("DRBG");
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
        // The first draw fetches the seed, here and not during a run.
        next();
    }

    String next() {
        byte[] id = new byte[16];
        random.nextBytes(id);
        return HexFormat.of().formatHex(id);
    }
}
