package dev.chai.provider;

import dev.chai.model.FailureReason;
import dev.chai.model.ModelException;
import dev.chai.model.Usage;
import java.time.Duration;
import java.time.Instant;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeParseException;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import tools.jackson.databind.JsonNode;

/** The one classification of the errors that providers report, as a status or inside a 200. */
final class ProviderError {

    private static final Pattern NO_CREDIT = Pattern.compile("insufficient_quota|billing_(error|hard_limit|not_active)"
            + "|credit balance is too low|credit_balance_exhausted|(spend|usage)_limit_(reached|exceeded)"
            + "|specified (workspace )?api usage limits|key limit exceeded"
            + "|budget_exceeded|out of budget|insufficient (balance|credits)|usage limit reached|usagelimiterror");
    private static final Pattern BAD_KEY =
            Pattern.compile("api_key_invalid|invalid_api_key|(incorrect|invalid) api key|api key (not valid|expired)");
    private static final Pattern TOO_LONG = Pattern.compile("context[_ ](length|window|size)[_ ](has been )?exceeded"
            + "|exceed_context_size|(prompt|input) (is )?too long|max(imum)? (context|prompt|model|allowed input) length"
            + "|exceeds? (the )?(available )?context (window|limit|size)|exceeds the maximum number of tokens"
            + "|(longer|greater) than the (model's )?context length|context window exceeds limit|prompt exceeds max length"
            + "|exceeded model token limit|reduce the length of the messages|range of input length should be"
            + "|token count of \\d+ exceeds the limit|configured context size is|document_text_limit_exceeded"
            + "|\\brequest_too_large|decoded body exceeds");

    /** Throttling uses these words too, so they count only in a 400. */
    private static final Pattern TOO_MANY_TOKENS = Pattern.compile("too many tokens|token limit exceeded");

    private static final Pattern FILTERED =
            Pattern.compile("content_filter|(content|misalignment)_policy_violation|(cyber|bio)_policy");

    /** The codes by which Responses, inside a 200, says that the request's images or settings are at fault. */
    private static final Pattern BAD_INPUT =
            Pattern.compile("(^|_)image(_|$)|^(invalid_(prompt|request)|data_residency_mismatch)$");

    /** The status that an error inside a 200 would have had, by its code or type. */
    private static final Map<String, Integer> STATUS_BY_NAME = Map.of(
            "invalid_request_error", 400,
            "authentication_error", 401,
            "permission_error", 403,
            "not_found_error", 404,
            "request_too_large", 413,
            "rate_limit_error", 429,
            "rate_limit_exceeded", 429,
            "too_many_requests", 429);

    private ProviderError() {}

    /** Classifies a body of any shape. The result still quotes the provider, so it must be redacted. */
    static ModelException classify(int httpStatus, String body) {
        JsonNode parsed = Json.treeOrMissing(body);
        JsonNode root = parsed.isArray() ? parsed.path(0) : parsed;
        JsonNode holder = root.path("response").isObject() ? root.path("response") : root;
        JsonNode error = holder.path("error").isObject() ? holder.path("error") : holder;
        String code = firstText(error.path("code"), error.path("type"), error.path("status"));
        String type = firstText(error.path("type"));
        String message = message(error, parsed.isMissingNode() ? body.strip() : parsed.toString());
        int status = httpStatus >= 300 ? httpStatus : impliedStatus(error, code, type);

        JsonNode details = error.path("details");
        String finerCodes = details.findValues("reason") + " " + details.findValues("error_code");
        String words = (code + ' ' + type + ' ' + finerCodes + ' ' + message).toLowerCase(Locale.ROOT);
        FailureReason reason = reason(status, words, details);
        String requestId = firstText(root.path("request_id"));
        return new ModelException(
                reason,
                (httpStatus >= 300 ? "HTTP " + httpStatus : "The provider reported an error")
                        + (status < 400 ? ", a redirect, which is never followed. Set base-url to its target" : "")
                        + (message.isEmpty() ? "" : ": " + message),
                reason == FailureReason.RATE_LIMITED || reason == FailureReason.PROVIDER_ERROR,
                new ModelException.Details(
                        httpStatus,
                        code.isEmpty() ? null : code,
                        requestId.isEmpty() ? null : requestId,
                        delay(firstText(details.findPath("retryDelay")).replace("s", ""), 1000),
                        Usage.UNKNOWN,
                        ""),
                null);
    }

    private static FailureReason reason(int status, String words, JsonNode details) {
        if (status == 402 || NO_CREDIT.matcher(words).find() || (status == 429 && quotaIsSpent(details))) {
            return FailureReason.QUOTA_EXHAUSTED;
        }
        if (status == 429) {
            return FailureReason.RATE_LIMITED;
        }
        if (FILTERED.matcher(words).find()) {
            return FailureReason.REFUSED;
        }
        if (status == 401 || status == 403 || BAD_KEY.matcher(words).find()) {
            return FailureReason.AUTHENTICATION;
        }
        if (status == 413
                || TOO_LONG.matcher(words).find()
                || (status == 400 && TOO_MANY_TOKENS.matcher(words).find())) {
            return FailureReason.CONTEXT_TOO_LONG;
        }

        // Groq reports a model's malformed tool call as a 400, although another sample may well succeed.
        boolean passing = status == 408 || status == 409 || status >= 500 || words.startsWith("tool_use_failed");
        return passing ? FailureReason.PROVIDER_ERROR : FailureReason.INVALID_REQUEST;
    }

    /** Google's quotas for a day, and those of zero, do not come back within any retry. */
    private static boolean quotaIsSpent(JsonNode details) {
        return details.findValues("quotaId").toString().contains("PerDay")
                || details.findValues("quotaValue").stream().anyMatch(value -> value.asInt(-1) == 0);
    }

    private static int impliedStatus(JsonNode error, String code, String type) {
        for (String field : List.of("code", "status_code")) {
            int number = error.path(field).asInt(0);
            if (number >= 400 && number < 600) {
                return number;
            }
        }
        return BAD_INPUT.matcher(code).find()
                ? 400
                : STATUS_BY_NAME.getOrDefault(code, STATUS_BY_NAME.getOrDefault(type, 500));
    }

    private static String message(JsonNode error, String wholeBody) {
        String message = firstText(error.path("message"), error.path("error"), error.path("detail"));
        String upstream = firstText(error.path("metadata").path("raw"));
        return (message.isEmpty() ? wholeBody : message) + (upstream.isEmpty() ? "" : " (" + upstream + ")");
    }

    private static String firstText(JsonNode... candidates) {
        for (JsonNode candidate : candidates) {
            if (candidate.isString() && !candidate.stringValue().isEmpty()) {
                return candidate.stringValue();
            }
        }
        return "";
    }

    /** The wait that the headers ask for, or null if none is above zero. */
    static @Nullable Duration retryAfter(HttpHeaders headers) {
        Duration exact = delay(headers.getFirst("retry-after-ms"), 1);
        String value = headers.getFirst(HttpHeaders.RETRY_AFTER);
        if (exact != null || value == null) {
            return exact;
        }
        try {
            ZonedDateTime date = ZonedDateTime.parse(value, DateTimeFormatter.RFC_1123_DATE_TIME);
            return positive((double) Duration.between(Instant.now(), date).toMillis());
        } catch (DateTimeParseException notADate) {
            return delay(value, 1000);
        }
    }

    private static @Nullable Duration delay(@Nullable String number, int unitMillis) {
        try {
            return number == null ? null : positive(Double.parseDouble(number) * unitMillis);
        } catch (NumberFormatException e) {
            return null;
        }
    }

    private static @Nullable Duration positive(double millis) {
        // The upper bound, some weeks, keeps arithmetic on deadlines from overflowing.
        return millis > 0 ? Duration.ofMillis((long) Math.ceil(Math.min(millis, Integer.MAX_VALUE))) : null;
    }
}
