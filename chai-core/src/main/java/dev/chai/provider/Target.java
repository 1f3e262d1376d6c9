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
        return ("." + Authority.hostOf(url).toLowerCase(Locale.ROOT)).endsWith("." + domain);
    }

    /** Whether the pattern occurs in the model's name, in lower case. */
    public boolean modelMatches(String regex) {
        return Pattern.compile(regex).matcher(model.toLowerCase(Locale.ROOT)).find();
    }

    /** Whether the model is of a family that has no reasoning, and refuses to be asked for it. */
    public boolean cannotReason() {
        return modelMatches("(^|/|ft:)(chat)?gpt-([34]|.*-chat)|claude-3(?![-.]7)|gemini-(1|2\\.0)(?!.*thinking)"
                + "|(^|/)(gemma-?[123]|(meta-)?llama-?[234]|qwen-?2|mixtral|codestral|mistral-large)(?!.*nemotron)");
    }

    /** Whether the model refuses a request that makes it call a tool. */
    boolean refusesForcedCalls() {
        return modelMatches("claude-(fable|mythos)|(^|/)deepseek-(reasoner|v4)");
    }

    /** What a gateway puts before the model's name, such as {@code anthropic}, or nothing. */
    String vendor() {
        String name = model.toLowerCase(Locale.ROOT).replaceFirst("^(models/|~)", "");
        return name.substring(0, Math.max(0, name.lastIndexOf('/')));
    }

    /** Whether to use the schema mode: the user's setting, or else the protocol's {@code guess}. */
    public boolean usesSchemaMode(boolean guess) {
        return nativeSchema != null ? nativeSchema : guess;
    }
}
