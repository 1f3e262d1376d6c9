package dev.chai.mcp;

import io.modelcontextprotocol.modern.McpException;
import io.modelcontextprotocol.modern.McpSchema;
import io.modelcontextprotocol.modern.client.McpAsyncClient;
import java.io.IOException;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import reactor.core.publisher.Mono;

/**
 * One walk over the pages of a server's tools. By the specification an empty cursor leads on like any other, yet some
 * servers end their list with one. Asked for that page, such a server starts again or refuses, which ends the walk.
 */
final class ToolListing {

    private static final int MAX_PAGES = 1000;

    private final McpAsyncClient client;
    private final Map<String, McpSchema.Tool> tools = new TreeMap<>();
    private final Set<String> followed = new HashSet<>();
    private int pages;

    private ToolListing(McpAsyncClient client) {
        this.client = client;
    }

    /** The tools, by name. */
    static Mono<Map<String, McpSchema.Tool>> of(McpAsyncClient client) {
        return Mono.defer(() -> {
            ToolListing listing = new ToolListing(client);
            return client.tools().list().expand(listing::after).then(Mono.just(listing.tools));
        });
    }

    private Mono<McpSchema.ListToolsResult> after(McpSchema.ListToolsResult page) {
        int known = tools.size();
        page.tools().forEach(tool -> tools.put(tool.name(), tool));
        String cursor = page.nextCursor();
        // A cursor may come twice from a server that keeps the position itself, but then its pages have new tools.
        if (cursor == null || (!followed.add(cursor) && tools.size() == known)) {
            return Mono.empty();
        }
        if (++pages == MAX_PAGES) {
            return Mono.error(new IOException("it lists more than " + MAX_PAGES + " pages of tools"));
        }
        return client.tools().cursor(cursor).list().onErrorComplete(error -> cursor.isEmpty() && isRefusal(error));
    }

    private static boolean isRefusal(Throwable error) {
        return error instanceof McpException || (error instanceof HttpChannel.ErrorStatus http && http.status == 400);
    }
}
