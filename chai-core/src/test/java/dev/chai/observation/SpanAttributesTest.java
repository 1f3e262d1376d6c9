package dev.chai.observation;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.Rig;
import dev.chai.View;
import dev.chai.Wire;
import dev.chai.agent.Agent;
import dev.chai.agent.RunRequest;
import dev.chai.test.Reply;
import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationHandler;
import io.micrometer.observation.ObservationRegistry;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class SpanAttributesTest {

    @AutoClose
    final Rig rig = new Rig();

    private final Map<String, String> modelSpan = new ConcurrentHashMap<>();

    record Answer(String text) {}

    @ParameterizedTest
    @EnumSource
    void everyProtocolNamesItsReplyAndItsModel(Wire wire) throws Exception {
        Agent agent = agent("own", wire);
        for (View view : View.values()) {
            modelSpan.clear();
            rig.fake.script(Reply.text("a", "b").withUsage(100, 30, 40, 20));

            Rig.get(view.start(agent, "Go"));

            assertThat(modelSpan)
                    .containsEntry("gen_ai.provider.name", "own")
                    .containsEntry("gen_ai.response.model", "m")
                    .containsEntry("gen_ai.usage.reasoning.output_tokens", "20")
                    .containsKey("gen_ai.response.id")
                    .doesNotContainKey("gen_ai.output.type");
            if (view == View.STREAM) {
                assertThat(modelSpan).containsEntry("gen_ai.request.stream", "true");
                assertThat(Double.valueOf(modelSpan.get("gen_ai.response.time_to_first_chunk")))
                        .isPositive();
            } else {
                assertThat(modelSpan)
                        .doesNotContainKeys("gen_ai.request.stream", "gen_ai.response.time_to_first_chunk");
            }
        }
    }

    @Test
    void theServedModelIsTheServersWord() throws Exception {
        // Azure opens a stream with an event whose id and model are empty.
        rig.fake.script(Reply.raw(200, "text/event-stream", """
                data: {"id":"","model":"","choices":[]}

                data: {"id":"c1","model":"m-2026-01","choices":[{"delta":{"content":"{\\"text\\":\\"a\\"}"}}]}

                data: {"id":"c1","model":"m-2026-01","choices":[{"finish_reason":"stop"}]}

                """));

        Rig.get(View.STREAM.start(agent("azure", Wire.OPENAI_CHAT), RunRequest.of("Go"), Answer.class));

        assertThat(modelSpan)
                .containsEntry("gen_ai.request.model", "m")
                .containsEntry("gen_ai.response.model", "m-2026-01")
                .containsEntry("gen_ai.response.id", "c1")
                .containsEntry("gen_ai.response.finish_reasons", "[\"stop\"]")
                .containsEntry("gen_ai.output.type", "json");
    }

    @ParameterizedTest
    @CsvSource({"google, GEMINI, gcp.gemini", "azure, OPENAI_CHAT, azure.ai.openai", "openai, OPENAI_CHAT, openai"})
    void aWellKnownProviderHasTheConventionsName(String provider, Wire wire, String expected) {
        rig.fake.script(Reply.text("a"));

        agent(provider, wire).generate("Go");

        assertThat(modelSpan).containsEntry("gen_ai.provider.name", expected);
    }

    private Agent agent(String provider, Wire wire) {
        ObservationRegistry registry = ObservationRegistry.create();
        registry.observationConfig().observationHandler(new ObservationHandler<>() {
            @Override
            public boolean supportsContext(Observation.Context context) {
                return "chai.model.call".equals(context.getName());
            }

            @Override
            public void onStop(Observation.Context context) {
                context.getAllKeyValues().forEach(pair -> modelSpan.put(pair.getKey(), pair.getValue()));
            }
        });
        return rig.agent()
                .model(rig.model(provider, wire, rig.fake))
                .observer(new AgentObservations(registry, new AgentObservationConvention()))
                .build();
    }
}
