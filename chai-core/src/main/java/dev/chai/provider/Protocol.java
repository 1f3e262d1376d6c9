package dev.chai.provider;

import dev.chai.model.ModelRequest;
import java.net.URI;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** A wire format: where a request goes, how it is written and how its reply is read. */
public interface Protocol {

    /** The name in configuration, such as {@code openai-chat}. */
    String name();

    /** The base URL of the vendor's own service. */
    String vendorUrl();

    /** What follows the base URL: an encoded path that starts with a slash, and perhaps a query. */
    String path(String model, boolean streamed);

    /** The headers of every request, with the one that carries the API key if there is a key. */
    Map<String, String> headers(URI baseUrl, @Nullable String apiKey);

    /** The request's array of messages. */
    String historyField();

    /**
     * Another protocol of the same server and headers, if the model would refuse the request on this one.
     *
     * @param extraBody gives the fields that the application adds, which it wrote for this protocol
     */
    default @Nullable Protocol replacementFor(Target target, ModelRequest request, Supplier<JsonNode> extraBody) {
        return null;
    }

    /** A writer of requests for one model. */
    RequestWriter writer(Target target);

    /** A reader of one reply, which it puts into {@code reply}. */
    ReplyReader reader(ReplyDraft reply);
}
