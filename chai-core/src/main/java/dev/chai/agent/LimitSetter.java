package dev.chai.agent;

import dev.chai.model.Limit;
import dev.chai.model.Limits;
import java.time.Duration;

/**
 * The limits that both an agent and a single request can set. {@link Limit} describes each.
 *
 * @param <S> the type that the setters return
 */
public abstract sealed class LimitSetter<S> permits Agent.Builder, RunRequest {

    LimitSetter() {}

    /** Sets every limit that {@code limits} sets, and leaves the others. */
    public abstract S limits(Limits limits);

    /** Bounds one model call from its start to its last byte, retries included. */
    public S modelTimeout(Duration timeout) {
        return limits(Limits.UNSET.with(Limit.MODEL_TIMEOUT, timeout));
    }

    /** Bounds one tool call. A request's value overrides a tool's own, which overrides an agent's. */
    public S toolTimeout(Duration timeout) {
        return limits(Limits.UNSET.with(Limit.TOOL_TIMEOUT, timeout));
    }

    /** Bounds the whole run. */
    public S runTimeout(Duration timeout) {
        return limits(Limits.UNSET.with(Limit.RUN_TIMEOUT, timeout));
    }

    /** Bounds each attempt's wait for its first content. */
    public S firstTokenTimeout(Duration timeout) {
        return limits(Limits.UNSET.with(Limit.FIRST_TOKEN_TIMEOUT, timeout));
    }

    /** Bounds any wait for content, the first included. */
    public S idleTimeout(Duration timeout) {
        return limits(Limits.UNSET.with(Limit.IDLE_TIMEOUT, timeout));
    }

    /** Bounds one check by a guardrail, which rejects what it could not check. */
    public S guardrailTimeout(Duration timeout) {
        return limits(Limits.UNSET.with(Limit.GUARDRAIL_TIMEOUT, timeout));
    }

    /** Bounds the wait for a decision on a call that needs approval. */
    public S approvalTimeout(Duration timeout) {
        return limits(Limits.UNSET.with(Limit.APPROVAL_TIMEOUT, timeout));
    }

    /** Bounds the earlier turns of a conversation that are sent. All of them stay stored. */
    public S conversationWindow(int turns) {
        return limits(Limits.UNSET.with(Limit.CONVERSATION_WINDOW, turns));
    }

    /** Bounds the model calls in a run. */
    public S maxSteps(int steps) {
        return limits(Limits.UNSET.with(Limit.MAX_STEPS, steps));
    }

    /** Bounds the tool calls in a run. */
    public S maxToolCalls(int calls) {
        return limits(Limits.UNSET.with(Limit.MAX_TOOL_CALLS, calls));
    }

    /** Stops a run that has used this many tokens and still needs the model. */
    public S maxTotalTokens(long tokens) {
        return limits(Limits.UNSET.with(Limit.MAX_TOTAL_TOKENS, tokens));
    }

    /** Bounds the replies in which the model may try to produce the requested type. */
    public S maxOutputAttempts(int attempts) {
        return limits(Limits.UNSET.with(Limit.MAX_OUTPUT_ATTEMPTS, attempts));
    }

    /** Bounds the size of one tool result. */
    public S maxToolResultBytes(int bytes) {
        return limits(Limits.UNSET.with(Limit.MAX_TOOL_RESULT_BYTES, bytes));
    }
}
