package dev.chai.conversation;

import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * Who decided on a call, how, and when.
 *
 * @param reason what a denial told the model
 */
public record DecidedApproval(
        PendingApproval call,
        boolean approved,
        String approver,
        @Nullable String reason,
        Instant decidedAt) {}
