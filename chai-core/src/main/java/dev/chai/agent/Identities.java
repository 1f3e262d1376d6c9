package dev.chai.agent;

import org.jspecify.annotations.Nullable;
import org.springframework.security.core.Authentication;

/**
 * Gives a run its requester's rights back after someone else has resumed it. Chai stores only the requester's name, so
 * the rights are those of today. It is called with no identity on the thread, and may block.
 */
@FunctionalInterface
public interface Identities {

    /**
     * A fresh authentication for this user. With null, or if this throws, the rest of the run has no identity.
     *
     * @param name the {@code getName()} of the authentication that started the run
     * @param owner null for a run that has none
     */
    @Nullable
    Authentication authenticate(String name, @Nullable Owner owner) throws Exception;
}
