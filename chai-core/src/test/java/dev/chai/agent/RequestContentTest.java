package dev.chai.agent;

import static dev.chai.Rig.failure;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.chai.Rig;
import dev.chai.View;
import dev.chai.Wire;
import dev.chai.model.FailureReason;
import dev.chai.test.FakeProvider;
import dev.chai.test.Reply;
import jakarta.validation.constraints.Max;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.core.ParameterizedTypeReference;
import org.springframework.core.io.ByteArrayResource;

class RequestContentTest {

    @AutoClose
    final Rig rig = new Rig();

    record Ticket(String title, @Max(5) int priority, Optional<String> owner) {}

    record Tree(Map<String, Integer> counts, List<Tree> children) {}

    @ParameterizedTest
    @EnumSource
    void genericAndRecursiveOutput(Wire wire) {
        Agent agent = rig.agent(wire).build();
        rig.fake.script(
                Reply.text("{\"value\":[{\"title\":\"A\",\"priority\":1,\"owner\":null}]}"),
                Reply.text("```json\n{\"counts\":{\"a\":1},\"children\":[{\"counts\":{},\"children\":[]}]}\n```"));

        assertThat(agent.generate(RunRequest.of("List"), new ParameterizedTypeReference<List<Ticket>>() {})
                        .output())
                .containsExactly(new Ticket("A", 1, Optional.empty()));
        assertThat(agent.generate("Tree", Tree.class).output())
                .isEqualTo(new Tree(Map.of("a", 1), List.of(new Tree(Map.of(), List.of()))));
    }

    @Test
    void invalidOutputGoesBackWithItsErrorsABoundedNumberOfTimes() {
        rig.fake.respond(request -> Reply.text("{\"title\":\"A\",\"priority\":9}"));

        AgentError error = failure(View.STREAM.start(rig.agent().build(), RunRequest.of("Ticket"), Ticket.class));

        assertThat(error.reason()).isEqualTo(FailureReason.INVALID_OUTPUT);
        assertThat(error).hasMessageContaining("priority");
        assertThat(error.partialText()).contains("9");
        assertThat(rig.fake.requestCount()).isEqualTo(3);
        assertThat(rig.fake.awaitRequest(1).lastUserText()).contains("priority", "5");
    }

    @ParameterizedTest
    @EnumSource
    void mediaIsSentAndAUrlIsNeverFetched(Wire wire) {
        byte[] image = "an image".getBytes(StandardCharsets.UTF_8);
        byte[] pdf = "a document".getBytes(StandardCharsets.UTF_8);
        rig.fake.script(Reply.text("Seen."));

        try (FakeProvider site = FakeProvider.start()) {
            rig.agent(wire)
                    .build()
                    .generate(RunRequest.of("Look")
                            .media("image/png", image)
                            .media("application/pdf", new ByteArrayResource(pdf))
                            .media("image/jpeg", URI.create(site.baseUrl() + "/cat.jpg")));

            assertThat(rig.fake.awaitRequest(0).body())
                    .contains(
                            Base64.getEncoder().encodeToString(image),
                            Base64.getEncoder().encodeToString(pdf))
                    .contains(site.baseUrl() + "/cat.jpg");
            assertThat(site.openConnections() + site.requestCount()).isZero();
        }
        assertThatIllegalArgumentException()
                .isThrownBy(() -> RunRequest.of("Listen").media("audio/wav", image))
                .withMessageContaining("audio/wav");
    }

    @ParameterizedTest
    @EnumSource
    void aResultsMessagesAreTheNextRequestsHistory(Wire wire) {
        Agent agent = rig.agent(wire).build();
        rig.fake.script(
                Reply.toolCall("missing", "{}").withReasoning("Try."),
                Reply.text("One").withReasoning("Hmm."),
                Reply.text("Two"));

        RunResult<String> first = agent.generate("First");
        RunResult<String> second = agent.generate(RunRequest.of("Second").history(first.messages()));

        assertThat(rig.fake.awaitRequest(2).userTexts()).containsExactly("First", "Second");
        assertThat(second.messages()).hasSize(6);
    }
}
