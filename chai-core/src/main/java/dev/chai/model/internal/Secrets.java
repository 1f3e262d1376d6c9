package dev.chai.model.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.net.URLEncoder;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** Secret values, which are redacted when a server echoes them. */
public final class Secrets {

    public static final Secrets NONE = new Secrets(List.of());

    private static final String MASK = "[redacted]";

    /** A shorter value, such as a local server's dummy key, is masked only as a word of its own. */
    private static final int DISTINCTIVE_LENGTH = 8;

    private static final Pattern SECRET_NAME =
            Pattern.compile("(?i)auth|key|token|secret|cookie|pass|pwd|cred|sig|code|[_-]pat$");
    private static final Pattern PUBLIC_NAME = Pattern.compile("(?i)anthropic-(beta|version)|api-version|user-agent");

    private final List<String> values;

    private Secrets(List<String> values) {
        this.values = values;
    }

    /** A copy with the value of a header, variable or query parameter, unless the value is clearly no secret. */
    public Secrets and(String name, String value) {
        boolean secret = isSecretName(name)
                || (value.length() >= DISTINCTIVE_LENGTH
                        && !PUBLIC_NAME.matcher(name).matches());
        // What follows a scheme such as "Bearer" may be echoed alone.
        return secret ? and(value).and(value.substring(value.lastIndexOf(' ') + 1)) : this;
    }

    /** A copy with {@code secret}, in each form that an echo may take. */
    public Secrets and(String secret) {
        Stream<String> forms = Stream.of(
                secret,
                URLEncoder.encode(secret, UTF_8),
                secret.replace("/", "\\/"),
                secret.toUpperCase(Locale.ROOT),
                secret.toLowerCase(Locale.ROOT));
        // Longest first, so that a secret which contains another is masked whole.
        return new Secrets(Stream.concat(values.stream(), forms)
                .filter(value -> !value.isBlank())
                .distinct()
                .sorted((a, b) -> b.length() - a.length())
                .toList());
    }

    public String redact(String text) {
        String safe = text;
        for (String value : values) {
            if (safe.contains(value)) {
                safe = value.length() >= DISTINCTIVE_LENGTH
                        ? safe.replace(value, MASK)
                        : safe.replaceAll("(?<![\\w-])" + Pattern.quote(value) + "(?![\\w-])", MASK);
            }
        }
        return safe;
    }

    public @Nullable String redactIfPresent(@Nullable String text) {
        return text == null ? null : redact(text);
    }

    /** The exception, unless logging it would show a secret. */
    public @Nullable Throwable ifClean(@Nullable Throwable cause) {
        if (cause == null) {
            return null;
        }
        StringWriter printed = new StringWriter();
        cause.printStackTrace(new PrintWriter(printed));
        return redact(printed.toString()).equals(printed.toString()) ? cause : null;
    }

    public static boolean isSecretName(String name) {
        return SECRET_NAME.matcher(name).find();
    }

    /** A header's value without the white space around it. The error for a bad value does not quote the value. */
    public static String headerValue(String what, String value) {
        String stripped = value.strip();
        Assert.isTrue(
                stripped.chars().allMatch(c -> c >= ' ' && c <= '~'),
                () -> what + " must be one line of printable ASCII");
        return stripped;
    }
}
