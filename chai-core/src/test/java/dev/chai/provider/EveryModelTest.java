package dev.chai.provider;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.model.ChatModel;
import dev.chai.model.Memo;
import dev.chai.model.Message;
import dev.chai.model.ModelException;
import dev.chai.model.ModelInfo;
import dev.chai.model.ModelOptions;
import dev.chai.model.ModelOptions.Reasoning;
import dev.chai.model.ModelRequest;
import dev.chai.model.ToolChoice;
import dev.chai.test.Reply;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.core.io.ClassPathResource;

/** The fake server has its own reading of what each model refuses, so it is a check on the catalogue and the writers. */
class EveryModelTest extends ProviderFixture {

    private static final String SCHEMA = Calls.json("{'type':'object','properties':{'a':{'type':'string'}}}");
    private static final List<String> STOPS = List.of("a", "\n", "b", "c", "d", "e", "f");

    @ParameterizedTest
    @CsvSource({
        "openai,openai-responses",
        "openai,openai-chat",
        "anthropic,anthropic",
        "anthropic,openai-chat",
        "google,gemini",
        "google,openai-chat",
        "mistral,openai-chat",
        "deepseek,openai-chat",
        "deepseek,openai-responses",
        "groq,openai-chat",
        "groq,openai-responses",
        "openrouter,openai-chat"
    })
    void everyOptionGivesARequestThatIsAccepted(String seller, String protocol) throws IOException {
        HttpProvider provider = provider(seller, Calls.protocol(protocol), builder -> {});
        List<String> refused = new ArrayList<>();
        List<String> names = new ArrayList<>(namesOf(seller));
        if (seller.equals("openrouter")) {
            // The fake server knows no seller, and takes these names for Groq's.
            names.removeAll(namesOf("groq"));
        }
        for (String name : names) {
            ChatModel model = provider.model(name);
            assertThat(model.info()).as(name).isNotEqualTo(ModelInfo.UNKNOWN);
            fake.reset();
            fake.respond(request -> Reply.text("{}"));
            // The gateway's rows mostly repeat the makers', and there are hundreds.
            for (ModelRequest request : requests(!seller.equals("openrouter"))) {
                try {
                    Calls.complete(model, request);
                } catch (ModelException e) {
                    refused.add(e.getMessage());
                }
            }
            assertThat(fake.requests())
                    .as(name)
                    .isNotEmpty()
                    .allMatch(request -> request.model().equals(name));
        }
        assertThat(names).isNotEmpty();
        assertThat(refused.stream().distinct()).isEmpty();
    }

    private static List<ModelRequest> requests(boolean alsoAlone) {
        List<Reasoning> efforts = new ArrayList<>(Arrays.asList(Reasoning.values()));
        efforts.add(null);
        List<ModelRequest> all = new ArrayList<>();
        for (Reasoning effort : efforts) {
            ModelOptions extreme = new ModelOptions(2.5, 2_000_000, effort, 0.5, STOPS, 7, null);
            all.add(request(extreme, all.size() % 2 == 0 ? ToolChoice.REQUIRED : ToolChoice.tool("lookup"), SCHEMA));
            if (alsoAlone) {
                all.add(request(new ModelOptions(0.0, 1000, effort).withTopP(0.5), ToolChoice.AUTO, SCHEMA));
                all.add(ModelRequest.of(List.of(Message.user("Hi")))
                        .withOptions(ModelOptions.UNSET.withReasoning(effort).withTopP(0.5)));
            }
        }
        return all;
    }

    private static ModelRequest request(ModelOptions options, ToolChoice choice, String schema) {
        return new ModelRequest(
                "Be brief.",
                List.of(Message.user("Hi")),
                Calls.TOOLS,
                choice,
                options,
                schema,
                ModelRequest.Delivery.PLAIN,
                new Memo());
    }

    private static List<String> namesOf(String seller) throws IOException {
        return new ClassPathResource("dev/chai/model/catalogue.tsv")
                .getContentAsString(StandardCharsets.UTF_8)
                .lines()
                .filter(line -> line.startsWith(seller + "/") || line.startsWith(seller + ":"))
                .map(line -> line.split("\t", 2)[0].substring(seller.length() + 1))
                .toList();
    }
}
