package dev.chai.autoconfigure.actuate;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Base64;
import java.util.function.Supplier;
import org.springframework.boot.actuate.endpoint.Access;
import org.springframework.boot.actuate.endpoint.EndpointId;
import org.springframework.boot.actuate.endpoint.annotation.ReadOperation;
import org.springframework.boot.actuate.endpoint.web.PathMappedEndpoints;
import org.springframework.boot.actuate.endpoint.web.annotation.WebEndpoint;
import org.springframework.core.io.ClassPathResource;
import org.springframework.util.StringUtils;
import org.springframework.web.util.HtmlUtils;

/** Serves the run viewer: one page that holds no data itself, and reads {@link ChaiEndpoint} from the browser. */
@WebEndpoint(id = "chaiui", defaultAccess = Access.READ_ONLY)
public final class ChaiViewerEndpoint {

    private final Supplier<PathMappedEndpoints> paths;

    ChaiViewerEndpoint(Supplier<PathMappedEndpoints> paths) {
        this.paths = paths;
    }

    /** The page, with its style and script inside. The content security policy allows no other style or script. */
    @ReadOperation(produces = "text/html;charset=UTF-8")
    public String page() throws IOException, NoSuchAlgorithmException {
        String style = read("viewer.css");
        String script = read("dom.js", "timeline.js", "waterfall.js", "findings.js", "run.js", "list.js", "main.js");
        return read("viewer.html")
                .replace("{{styleHash}}", hash(style))
                .replace("{{scriptHash}}", hash(script))
                .replace("{{endpoint}}", HtmlUtils.htmlEscape(endpointUrl()))
                .replace("{{style}}", style)
                .replace("{{script}}", script);
    }

    /** The data endpoint's URL, or empty if not exposed. A relative URL holds under any port, context path or proxy. */
    private String endpointUrl() {
        String data = paths.get().getRootPath(EndpointId.of("chai"));
        String page = paths.get().getRootPath(EndpointId.of("chaiui"));
        if (data == null || page == null) {
            return "";
        }
        int depth = StringUtils.tokenizeToStringArray(page, "/").length - 1;
        return "./" + "../".repeat(Math.max(depth, 0)) + String.join("/", StringUtils.tokenizeToStringArray(data, "/"));
    }

    private static String read(String... files) throws IOException {
        StringBuilder text = new StringBuilder();
        for (String file : files) {
            text.append(new ClassPathResource("viewer/" + file, ChaiViewerEndpoint.class).getContentAsString(UTF_8));
        }
        // Browsers hash a script after dropping its carriage returns, which a checkout on Windows adds.
        return text.toString().replace("\r", "");
    }

    private static String hash(String source) throws NoSuchAlgorithmException {
        byte[] digest = MessageDigest.getInstance("SHA-256").digest(source.getBytes(UTF_8));
        return "sha256-" + Base64.getEncoder().encodeToString(digest);
    }
}
