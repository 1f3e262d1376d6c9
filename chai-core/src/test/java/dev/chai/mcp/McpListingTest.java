package dev.chai.mcp;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

@ParameterizedClass
@EnumSource(names = {"OLDER_HTTP", "NEWER_HTTP"})
class McpListingTest extends McpFixture {

    private static final String FIRST = ScriptedServer.FIRST_PAGE;

    private final Kind kind;

    McpListingTest(Kind kind) {
        this.kind = kind;
    }

    @Test
    void anEmptyCursorLeadsToTheNextPage() throws Exception {
        assertLists(Map.of(FIRST, page("a", ""), "", Map.of("tools", ScriptedServer.tools("b")))::get, 2, "s_a", "s_b");
        assertThat(saw("\"cursor\":\"\"")).hasSize(1);
    }

    @Test
    void aServerThatEndsWithOneMayStartAgain() throws Exception {
        assertLists(cursor -> cursor.equals("2") ? page("b", "") : page("a", "2"), 3, "s_a", "s_b");
    }

    @Test
    void orRepeatItsOnlyPage() throws Exception {
        assertLists(cursor -> page("a", ""), 2, "s_a");
    }

    @Test
    void orRefuseIt() throws Exception {
        assertLists(Map.of(FIRST, page("a", ""))::get, 2, "s_a");
    }

    @Test
    void anyOtherCursorThatIsRefusedStopsStartUp() {
        assertThatThrownBy(() -> listing(Map.of(FIRST, page("a", "2"))::get))
                .hasMessageContaining("did not list its tools");
    }

    @Test
    void soDoesAListWithNoEnd() throws Exception {
        AtomicInteger count = new AtomicInteger();

        assertThatThrownBy(() -> listing(cursor -> page("t" + count.incrementAndGet(), "")))
                .hasMessageContaining("more than 1000 pages");
        assertThat(saw("tools/list")).hasSize(1000);
    }

    private void assertLists(Function<String, Object> pages, int requests, String... names) throws Exception {
        McpServer server = listing(pages);

        assertThat(server.tools()).extracting(tool -> tool.spec().name()).containsExactly(names);
        assertThat(call(server, List.of(names).get(names.length - 1), "{}")).isEqualTo("{}");
        assertThat(saw("tools/list")).hasSize(requests);
    }

    private McpServer listing(Function<String, Object> pages) throws IOException {
        McpServer.Builder builder = server(kind);
        Objects.requireNonNull(scripted).pages = pages;
        return connect(builder);
    }

    private static Object page(String tool, String nextCursor) {
        return Map.of("tools", ScriptedServer.tools(tool), "nextCursor", nextCursor);
    }
}
