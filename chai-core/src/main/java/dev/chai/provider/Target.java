package dev.chai.provider;

import java.net.URI;
import java.util.Locale;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * The model that requests are written for.
 *
 * @param nativeSchema whether the server has a schema mode for answers; null leaves it to the protocol
 */
public record Target(URI baseUrl, String model, @Nullable Boolean nativeSchema) {

    /** Whether the server is in this domain. */
    public boolean hostedAt(String domain) {
        return hostedAt(baseUrl, domain);
    }

    /** Whether the URL's host is in this domain. */
    public static boolean hostedAt(URI url, String domain) {
        return ("." + url.getHost().toLowerCase(Locale.ROOT)).endsWith("." + domain);
    }

    /** Whether the pattern occurs in the model's name, in lower case. */
    public boolean modelMatches(String regex) {
        return Pattern.compile(regex).matcher(model.toLowerCase(Locale.ROOT)).find();
    }

    /** Whether to use the schema mode: the user's setting, or else the protocol's {@code guess}. */
    public boolean usesSchemaMode(boolean guess) {
        return nativeSchema != null ? nativeSchema : guess;
    }
}
