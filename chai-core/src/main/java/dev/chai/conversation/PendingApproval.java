package dev.chai.conversation;

import java.time.Instant;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A tool call that waits for a person's decision.
 *
 * @param callId the id that a decision names: the model's id, unless the model has used that id before in this run
 * @param arguments JSON text; exactly these arguments run if the call is approved
 * @param context the request's context values, by which an application can tell who may decide
 */
public record PendingApproval(
        String runId,
        String callId,
        String tool,
        String arguments,
        @Nullable String conversationId,
        Map<String, String> context,
        Instant requestedAt,
        Instant expiresAt) {}
