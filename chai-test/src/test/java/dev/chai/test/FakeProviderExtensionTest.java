package dev.chai.test;

import static java.util.stream.Collectors.toMap;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.junit.jupiter.api.Assumptions.abort;
import static org.junit.platform.engine.discovery.DiscoverySelectors.selectClass;

import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.RepeatedTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.testkit.engine.EngineTestKit;

@ExtendWith(FakeProviderExtension.class)
class FakeProviderExtensionTest {

    record Refund(String id, int amount) {}

    /** Run only by the test below. */
    @ExtendWith(FakeProviderExtension.class)
    static class Faulty {

        @Test
        void leftOver(FakeProvider fake) {
            fake.script(Reply.text("unused"));
        }

        @Test
        void usedUp(FakeProvider fake) throws Exception {
            ask(fake);
        }

        @Test
        void failing(FakeProvider fake) {
            fake.script(Reply.text("unused"));
            throw new IllegalStateException("its own");
        }

        @Test
        void skipped(FakeProvider fake) {
            fake.script(Reply.text("unused"));
            abort();
        }
    }

    private final FakeProvider fake;

    FakeProviderExtensionTest(FakeProvider fake) {
        this.fake = fake;
    }

    @Test
    void reportsAScriptThatDidNotRunAsWrittenBehindTheTestsOwnOutcome() {
        Map<String, TestExecutionResult> results =
                EngineTestKit.engine("junit-jupiter")
                        .selectors(selectClass(Faulty.class))
                        .execute()
                        .testEvents()
                        .finished()
                        .stream()
                        .collect(toMap(
                                event -> event.getTestDescriptor()
                                        .getDisplayName()
                                        .replace("(FakeProvider)", ""),
                                event -> event.getRequiredPayload(TestExecutionResult.class)));

        assertThat(results.get("leftOver").getThrowable().orElseThrow())
                .hasMessageContaining("Reply left over: text (unused)");
        assertThat(results.get("usedUp").getThrowable().orElseThrow()).hasMessageContainingAll("\"Hi\"", "used up");
        Throwable own = results.get("failing").getThrowable().orElseThrow();
        assertThat(own).hasMessage("its own");
        assertThat(own.getSuppressed()[0]).hasMessageContaining("left over");
        assertThat(results.get("skipped").getStatus()).isEqualTo(TestExecutionResult.Status.ABORTED);
    }

    @Test
    void writesMapsAndRecordsAsJson(FakeProvider same) throws Exception {
        same.script(
                Reply.toolCall("refund", new Refund("42", 5)).andToolCall("note", Map.of("text", "a \"b\"")),
                Reply.toolCall("ping"),
                Reply.json(new Refund("43", 6)));

        assertThat(Json.parse(ask(fake)).findValuesAsString("arguments"))
                .containsExactly("{\"id\":\"42\",\"amount\":5}", "{\"text\":\"a \\\"b\\\"\"}");
        assertThat(Json.parse(ask(fake)).findValuesAsString("arguments")).containsExactly("{}");
        assertThat(Json.parse(ask(fake)).findValuesAsString("content")).containsExactly("{\"id\":\"43\",\"amount\":6}");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Reply.toolCall("refund", List.of(42)))
                .withMessageContaining("a map or a record");
    }

    @Nested
    class SharedByAClass {

        private static FakeProvider shared;

        @BeforeAll
        static void keep(FakeProvider fake) {
            shared = fake;
        }

        @RepeatedTest(2)
        void isResetForEachTest() throws Exception {
            assertThat(fake).isSameAs(shared);
            assertThat(fake.requestCount()).isZero();
            ask(fake.script(Reply.text("Hello")));
        }
    }

    private static byte[] ask(FakeProvider fake) throws Exception {
        HttpRequest request = HttpRequest.newBuilder(URI.create(fake.baseUrl() + "/chat/completions"))
                .POST(HttpRequest.BodyPublishers.ofString(
                        "{\"model\":\"m\",\"messages\":[{\"role\":\"user\",\"content\":\"Hi\"}]}"))
                .build();
        return HttpClient.newHttpClient()
                .send(request, HttpResponse.BodyHandlers.ofByteArray())
                .body();
    }
}
