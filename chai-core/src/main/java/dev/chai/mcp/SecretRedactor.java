package dev.chai.mcp;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.chai.model.internal.Secrets;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.springframework.util.StringUtils;

/**
 * Finds the secrets in a server's settings, and redacts them when the server echoes them. In an error, whatever may be
 * a secret is redacted. A result is data that the model acts on, so only values that cannot be ordinary text are.
 */
final class SecretRedactor {

    private static final int MAX_EXCERPT = 1000;

    private static final Pattern WHOLE_PAIR = Pattern.compile("(?s)([\\w.-]+)[=:]\\s*(?!//)(.+)");
    private static final Pattern INNER_PAIR =
            Pattern.compile("(?<![\\w.-])([\\w.-]+)[\"']?[=:] ?[\"']?(?=((?:Bearer |Basic )?[^\\s&;,\"']+))");
    private static final Pattern LOGIN = Pattern.compile("(?<=://)[^/:\\s]*:([^/\\s]+)(?=@)");
    private static final Pattern RANDOM = Pattern.compile("(?<![\\w-])(?=[\\w-]*\\d)\\w[\\w-]{19,}");

    private static final Pattern CREDENTIAL_NAME = Pattern.compile("(?i)(authorization|token|secret|password|passwd"
            + "|passphrase|cookie|[_-](pass|pwd|pat)|(api|access|secret|private)[_-]?key)$");
    private static final Pattern AMBIGUOUS_NAME = Pattern.compile("(?i)(key|auth|credentials?|sig)$");
    private static final Pattern WORD = Pattern.compile(".{0,7}|\\p{L}{0,15}");

    private Secrets inErrors = Secrets.NONE;
    private Secrets inResults = Secrets.NONE;

    /** Adds a header, a variable or a query parameter. */
    void addSetting(String name, String value) {
        add(name, value);
        addEmbedded(value);
    }

    /** Adds only the arguments that look secret. Most are packages, folders and flags, which an error needs. */
    void addArguments(List<String> arguments) {
        String previous = "";
        for (String argument : arguments) {
            if (previous.matches("-[\\w.-]+") && !argument.startsWith("--")) {
                addIfNamedSecret(previous, argument);
            }
            Matcher pair = WHOLE_PAIR.matcher(argument);
            if (pair.matches()) {
                addIfNamedSecret(pair.group(1), pair.group(2));
            }
            addEmbedded(argument);
            previous = argument;
        }
    }

    /** Adds the secrets within a URL, a connection string or a piece of JSON. */
    void addEmbedded(String text) {
        INNER_PAIR.matcher(text).results().forEach(pair -> addIfNamedSecret(pair.group(1), pair.group(2)));
        RANDOM.matcher(text).results().forEach(token -> inErrors = inErrors.and(token.group()));
        LOGIN.matcher(text).results().forEach(login -> {
            String password = login.group(1);
            // In its place in a URL, even a plain word is the password.
            inResults = inResults.and(login.group());
            add("password", password);
            if (password.matches("([^%]|%\\p{XDigit}{2})*+")) {
                add("password", StringUtils.uriDecode(password, UTF_8));
            }
        });
    }

    String redactError(String text) {
        return inErrors.redact(text);
    }

    String redactResult(String text) {
        return inResults.redact(text);
    }

    /** Redacts and then shortens the text, so that the cut cannot leave half of a secret. */
    String excerpt(String text) {
        String safe = redactError(text);
        return safe.length() > MAX_EXCERPT ? safe.substring(0, MAX_EXCERPT) + "..." : safe;
    }

    private void addIfNamedSecret(String name, String value) {
        if (Secrets.isSecretName(name)) {
            add(name, value);
        }
    }

    private void add(String name, String value) {
        // A key in PEM is logged a line at a time.
        value.lines()
                .map(String::strip)
                .filter(line -> line.length() >= 8 || line.equals(value.strip()))
                .forEach(line -> {
                    inErrors = inErrors.and(name, line);
                    String bare = line.replaceFirst("(?i)^(bearer|basic|token) ", "");
                    if (isCredential(name, bare)) {
                        inResults = inResults.and(bare);
                    }
                });
    }

    private static boolean isCredential(String name, String value) {
        return CREDENTIAL_NAME.matcher(name).find()
                ? !WORD.matcher(value).matches()
                : AMBIGUOUS_NAME.matcher(name).find() && value.matches("(?=.*\\d)\\w[\\w+/=.-]{19,}");
    }
}
