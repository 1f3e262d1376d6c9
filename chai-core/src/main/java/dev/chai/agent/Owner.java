package dev.chai.agent;

import dev.chai.conversation.internal.Keys;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** Whom a run is for: a tenant, a user, or a user of a tenant. */
public record Owner(@Nullable String tenant, @Nullable String user) {

    public Owner {
        Assert.isTrue(tenant != null || user != null, "An owner needs a tenant or a user");
        if (tenant != null) {
            Keys.requireKey("tenant", tenant);
        }
        if (user != null) {
            Keys.requireKey("user", user);
        }
    }
}
