package dev.chai.provider;

import dev.chai.model.FailureReason;
import java.util.Locale;

/** The meaning of each finish reason. All protocols share the list, since gateways pass on other vendors' reasons. */
final class FinishReasons {

    private static final String WINDOW_FULL =
            "The reply was cut off by the model's context window before max-output-tokens. Send less";
    private static final String PAUSED = "Anthropic paused a long turn of hosted tools (pause_turn), and Chai does not"
            + " resume one. Lower the tools' max_uses in extra-body";
    private static final String UNKNOWN =
            "The reply ended for a reason that Chai does not know, so it may not be whole: ";

    private FinishReasons() {}

    static void apply(String reason, String explanation, ReplyDraft reply) {
        String explained = (reason + " " + explanation).strip();
        // Gemini's Chat endpoint adds its own word after a colon.
        int colon = reason.indexOf(':');
        switch ((colon < 0 ? reason : reason.substring(0, colon)).toLowerCase(Locale.ROOT)) {
            case "", "stop", "end_turn", "stop_sequence", "end", "eos", "eos_token", "complete", "completed" -> {}
            case "tool_calls", "function_call", "tool_use" -> reply.stoppedForCalls();
            case "length", "model_length", "max_tokens", "continuation" -> reply.truncated();
            case "model_context_window_exceeded" ->
                reply.fallsShort(FailureReason.OUTPUT_TRUNCATED, false, WINDOW_FULL);
            case "pause_turn" -> reply.fallsShort(FailureReason.OUTPUT_TRUNCATED, false, PAUSED);
            case "refusal" -> reply.refused(explanation);
            case "content_filter", "content_filtered", "guardrail_intervened", "sensitive" ->
                reply.refused("the provider's content filter stopped the reply");
            case "safety", "recitation", "blocklist", "prohibited_content", "spii", "language", "model_armor" ->
                reply.refused(explained);
            case "image_safety", "image_prohibited_content", "image_recitation" -> reply.refused(explained);
            case "missing_thought_signature" ->
                reply.fallsShort(FailureReason.INVALID_REQUEST, false, "Gemini refused the history: " + explained);
            case "error", "abort", "network_error", "insufficient_system_resource", "server_timeout", "other" ->
                unfinished(explained, reply);
            case "function_call_filter", "malformed_function_call", "unexpected_tool_call", "too_many_tool_calls" ->
                unfinished(explained, reply);
            case "schema_enforcement_failed", "malformed_response", "no_image", "image_other" ->
                unfinished(explained, reply);
            default -> reply.fallsShort(FailureReason.INVALID_REPLY, false, UNKNOWN + explained);
        }
    }

    private static void unfinished(String explained, ReplyDraft reply) {
        reply.fallsShort(FailureReason.PROVIDER_ERROR, true, "The provider could not finish the reply: " + explained);
    }
}
