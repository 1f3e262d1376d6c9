package dev.chai.mcp;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLEncoder;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Hides the values of headers, variables and query parameters when a server echoes them. */
final class Masks {

    private static final int DISTINCTIVE_LENGTH = 8;
    private static final int MAX_EXCERPT = 1000;
    private static final Pattern CREDENTIAL =
            Pattern.compile("(?i)^[^=]*(auth|key|token|secret|cookie|pass|cred|_pat=)|://[^/@]*:[^/@]*@");

    private final Pattern all;
    private final Pattern credentials;

    Masks(List<Map.Entry<String, String>> settings) {
        all = pattern(settings, setting -> isLong(setting.getValue()) || isCredential(setting));
        credentials = pattern(settings, setting -> isLong(setting.getValue()) && isCredential(setting));
    }

    String inError(String text) {
        return all.matcher(text).replaceAll("[redacted]");
    }

    /** A setting such as a folder's name belongs in a result, which would be wrong without it. */
    String inResult(String text) {
        return credentials.matcher(text).replaceAll("[redacted]");
    }

    /** Masks first, so that the cut cannot leave half of a secret. */
    String excerpt(String text) {
        String safe = inError(text);
        return safe.length() > MAX_EXCERPT ? safe.substring(0, MAX_EXCERPT) + "..." : safe;
    }

    private static Pattern pattern(
            List<Map.Entry<String, String>> settings, Predicate<Map.Entry<String, String>> hidden) {
        String any = settings.stream()
                .filter(hidden)
                .map(Map.Entry::getValue)
                // A token may be echoed without its scheme, and a key in PEM is logged a line at a time.
                .flatMap(value -> Stream.concat(
                        Stream.of(value, value.replaceFirst("(?i)^(bearer|basic|token) ", "")),
                        value.lines().filter(Masks::isLong)))
                .flatMap(value -> Stream.of(value, URLEncoder.encode(value, UTF_8), value.replace("/", "\\/")))
                .filter(value -> !value.isBlank())
                .distinct()
                .sorted(Comparator.comparingInt(String::length).reversed())
                .map(value ->
                        isLong(value) ? Pattern.quote(value) : "(?<![\\w-])" + Pattern.quote(value) + "(?![\\w-])")
                .collect(Collectors.joining("|"));
        return Pattern.compile(any.isEmpty() ? "(?!)" : any, Pattern.CASE_INSENSITIVE);
    }

    private static boolean isLong(String value) {
        return value.length() >= DISTINCTIVE_LENGTH;
    }

    private static boolean isCredential(Map.Entry<String, String> setting) {
        return CREDENTIAL.matcher(setting.getKey() + "=" + setting.getValue()).find();
    }
}
