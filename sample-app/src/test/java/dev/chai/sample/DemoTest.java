package dev.chai.sample;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.math.BigDecimal;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.http.MediaType;
import org.springframework.http.ResponseEntity;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.web.client.RestClient;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** The README's walk through the sample, on the scripted model that it ships with. */
@SpringBootTest(webEnvironment = SpringBootTest.WebEnvironment.RANDOM_PORT)
class DemoTest {

    private final RestClient http;

    DemoTest(@Value("${local.server.port}") int port) {
        http = RestClient.builder()
                .baseUrl("http://127.0.0.1:" + port)
                .defaultStatusHandler(status -> true, (request, response) -> {})
                .build();
    }

    @Test
    void answersFromATool() {
        assertThat(post("/chat", "Where is order 42?").getBody())
                .contains("[Scripted demo model] Order 42 (Cast-iron teapot) is shipped.");
    }

    @Test
    void aSlowToolTimesOutAndTheRunGoesOn() {
        JsonNode answer = json(post("/chat", "Ask the warehouse about order 42"));

        assertThat(answer.get("text").asString()).endsWith("Tool \"askWarehouse\" timed out after 2000ms.");
        assertThat(trace(answer).findValuesAsString("type"))
                .contains("tool_timed_out")
                .endsWith("run_completed");
    }

    @Test
    void aTimeoutBetweenTwoWritesRollsTheFirstBack(@Autowired JdbcClient db) {
        JsonNode answer = json(post("/chat", "Send order 43 by express"));

        assertThat(answer.get("text").asString()).endsWith("Tool \"upgradeToExpress\" timed out after 2000ms.");
        await().untilAsserted(() ->
                assertThat(trace(answer).findValuesAsString("outcome")).contains("rolled_back"));
        assertThat(db.sql("select total from orders where customer = 'guest' and id = '43'")
                        .query(BigDecimal.class)
                        .single())
                .isEqualByComparingTo("14.50");
    }

    @Test
    void aSilentModelTimesOut() {
        ResponseEntity<String> response = post("/chat", "Please hang");

        assertThat(response.getStatusCode().value()).isEqualTo(504);
        assertThat(json(response).get("reason").asString()).isEqualTo("MODEL_TIMEOUT");
        assertThat(trace(json(response)).findValuesAsString("type")).endsWith("run_failed");
    }

    @Test
    void streams() {
        assertThat(post("/chat/stream", "Where is order 43?").getBody())
                .containsSubsequence("tool_started", "text_delta", "packed", "run_completed");
    }

    @Test
    void aGuestHasNoMemoryAndNoRefunds() {
        assertThat(post("/chat", "Refund 9.90 of order 42").getBody()).contains("Sign in");
        JsonNode answer = json(post("/chat", "What did I ask before?"));

        assertThat(answer.get("text").asString()).endsWith("I remember nothing.");
        assertThat(http.get().uri("/actuator/chai").retrieve().body(String.class))
                .contains(answer.get("runId").asString());
    }

    @Test
    void aBlankMessageIsABadRequest() {
        assertThat(post("/chat", " ").getBody()).contains("400", "message is missing or blank");
        assertThat(post("/chat/stream", " ").getBody()).contains("400", "message is missing or blank");
    }

    private ResponseEntity<String> post(String path, String message) {
        // The headers of curl --json.
        return http.post()
                .uri(path)
                .accept(MediaType.APPLICATION_JSON)
                .body(Map.of("message", message))
                .retrieve()
                .toEntity(String.class);
    }

    private JsonNode trace(JsonNode withRunId) {
        return json(http.get()
                .uri("/actuator/chai/{id}", withRunId.get("runId").asString())
                .retrieve()
                .toEntity(String.class));
    }

    private static JsonNode json(ResponseEntity<String> response) {
        return JsonMapper.shared().readTree(response.getBody());
    }
}
