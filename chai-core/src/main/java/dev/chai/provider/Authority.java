package dev.chai.provider;

import java.net.URI;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * A URL's user, host and port. {@link URI} gives none of them if the host has an underscore, as Docker Compose's
 * names do.
 *
 * @param userInfo still percent-encoded
 * @param port -1 if there is none
 */
record Authority(@Nullable String userInfo, String host, int port) {

    private static final Pattern WITH_UNDERSCORE = Pattern.compile("(?:([^@]*)@)?([\\w.-]*_[\\w.-]*)(?::(\\d{1,5}))?");

    /** Null if the URL has no valid host and port. */
    static @Nullable Authority of(URI url) {
        Authority found = null;
        if (url.getHost() != null) {
            found = new Authority(url.getRawUserInfo(), url.getHost(), url.getPort());
        } else if (url.getRawAuthority() != null) {
            Matcher parts = WITH_UNDERSCORE.matcher(url.getRawAuthority());
            if (parts.matches()) {
                int port = parts.group(3) == null ? -1 : Integer.parseInt(parts.group(3));
                found = new Authority(parts.group(1), parts.group(2), port);
            }
        }
        return found != null && found.port <= 65_535 ? found : null;
    }

    /** The URL's host, or the empty string. */
    static String hostOf(URI url) {
        Authority authority = of(url);
        return authority == null ? "" : authority.host;
    }

    /** Leaves out the user and password. */
    @Override
    public String toString() {
        return port < 0 ? host : host + ":" + port;
    }
}
