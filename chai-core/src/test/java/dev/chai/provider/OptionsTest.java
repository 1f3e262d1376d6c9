package dev.chai.provider;

import static dev.chai.provider.Calls.hello;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.chai.Logged;
import dev.chai.Rig;
import dev.chai.agent.Agent;
import dev.chai.agent.RunRequest;
import dev.chai.model.ChatModel;
import dev.chai.model.Memo;
import dev.chai.model.Message;
import dev.chai.model.ModelCatalogue;
import dev.chai.model.ModelInfo;
import dev.chai.model.ModelOptions;
import dev.chai.model.ModelOptions.Reasoning;
import dev.chai.model.ModelRequest;
import dev.chai.model.ToolChoice;
import dev.chai.model.ToolSpec;
import dev.chai.provider.openai.OpenAiChat;
import dev.chai.test.Reply;
import dev.chai.tool.ChaiTool;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;

/** What becomes of options on their way to a model. */
class OptionsTest extends ProviderFixture {

    private static final ModelOptions ALL =
            ModelOptions.UNSET.withTopP(0.5).withStop(List.of("END")).withSeed(7);

    @AutoClose
    private final Rig rig = new Rig();

    static class Orders {
        @ChaiTool
        String lookup() {
            return "On its way";
        }
    }

    private ChatModel sold(String seller, String protocol, String name) {
        return provider(seller, Calls.protocol(protocol), builder -> {}).model(name);
    }

    private static ModelRequest with(List<ToolSpec> tools, ToolChoice choice) {
        return new ModelRequest(
                null,
                List.of(Message.user("Hi")),
                tools,
                choice,
                ModelOptions.UNSET,
                null,
                ModelRequest.Delivery.PLAIN,
                new Memo());
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '"',
            value = {
                "p|openai-chat|gpt-4.1||{'top_p':0.5,'stop':['END'],'seed':7}",
                "p|openai-chat|gpt-5||{'seed':7}",
                "p|openai-responses|gpt-4.1||{'top_p':0.5}",
                "p|anthropic|claude-haiku-4-5||{'top_p':0.5,'stop_sequences':['END']}",
                "p|anthropic|claude-sonnet-5||{'stop_sequences':['END']}",
                "p|gemini|gemini-3.8-flash|/generationConfig|{'topP':0.5,'stopSequences':['END'],'seed':7}",
                "mistral|openai-chat|mistral-small-latest||{'top_p':0.5,'stop':['END'],'random_seed':7}",
                "deepseek|openai-chat|deepseek-flash||{'top_p':0.5,'stop':['END']}"
            })
    void topPStopAndSeedGoWhereTheyAreTaken(
            String seller, String protocol, String model, String pointer, String expected) {
        JsonNode body = sent(
                sold(seller, protocol, model),
                ModelRequest.of(List.of(Message.user("Hi"))).withOptions(ALL));

        assertJson(
                body.at(pointer == null ? "" : pointer)
                        .asObject()
                        .without(List.of("model", "messages", "input", "store", "max_tokens")),
                expected);
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '"',
            value = {
                "openai-responses|gpt-5|NONE|/reasoning/effort|'minimal'",
                "openai-responses|gpt-5|MAX|/reasoning/effort|'high'",
                "openai-responses|gpt-5.2|MINIMAL|/reasoning/effort|'low'",
                "openai-responses|gpt-5.2|MAX|/reasoning/effort|'xhigh'",
                "openai-responses|gpt-5.6|MAX|/reasoning/effort|'max'",
                "openai-responses|gpt-5.6|NONE|/temperature|1.5",
                "openai-responses|gpt-5.6||/temperature|",
                "openai-responses|gpt-5.2||/temperature|1.5",
                "openai-chat|mistral-small-latest|MINIMAL|/reasoning_effort|'high'",
                "openai-chat|deepseek-flash|NONE|/thinking|{'type':'disabled'}",
                "openai-chat|deepseek-flash|NONE|/reasoning_effort|",
                "openai-chat|deepseek-flash|MEDIUM|/reasoning_effort|'high'",
                "anthropic|claude-opus-5-5|NONE|/output_config|{'effort':'low'}",
                "anthropic|claude-opus-4-6|XHIGH|/output_config|{'effort':'max'}",
                "anthropic|claude-opus-4-6||/temperature|1.0",
                "anthropic|claude-opus-4-6||/max_tokens|16000",
                "anthropic|claude-opus-4-6|MAX|/max_tokens|128000",
                "anthropic|claude-opus-5-5||/max_tokens|128000",
                "anthropic|claude-haiku-4-5|HIGH|/max_tokens|32384",
                "anthropic|claude-3-haiku-20240307||/max_tokens|4096",
                "gemini|gemini-3.8-flash|MINIMAL|/generationConfig/thinkingConfig/thinkingLevel|'LOW'",
                "gemini|gemini-4-neon|MAX|/generationConfig/thinkingConfig/thinkingLevel|'XHIGH'",
                "gemini|gemini-2.5-pro|NONE|/generationConfig/thinkingConfig/thinkingBudget|1024"
            })
    void aRefusedValueBecomesTheNearest(
            String protocol, String model, Reasoning effort, String pointer, String expected) {
        JsonNode body = sent(model(protocol, model), hello(false).withOptions(new ModelOptions(1.5, null, effort)));

        assertJson(body.at(pointer), expected == null ? "" : expected);
    }

    @Test
    void eachChangeIsLoggedOnceAndIsInEveryTrace() {
        HttpProvider openAi = provider(Calls.protocol("openai-responses"), builder -> {});
        fake.respond(request -> Reply.text("ok"));
        try (Logged log = new Logged()) {
            for (double temperature : List.of(0.1, 0.2, 0.2)) {
                Agent agent = rig.agent().model(openAi.model("gpt-5")).build();

                String run = agent.generate(
                                RunRequest.of("Hi").options(new ModelOptions(temperature, null, Reasoning.MAX)))
                        .runId();

                assertThat(rig.entries(run))
                        .filteredOn(entry -> entry.containsKey("adjustments"))
                        .extracting(entry -> entry.get("adjustments"))
                        .containsExactly(List.of(
                                "temperature is left out: the model refuses it",
                                "reasoning is sent as high, not max: the model refuses it"));
            }
            assertThat(log.lines)
                    .containsExactly(
                            "p:gpt-5: temperature is left out: the model refuses it",
                            "p:gpt-5: reasoning is sent as high, not max: the model refuses it");
        }
    }

    @Test
    void aRequestThatIsSentAsAskedLeavesNoNote() {
        fake.script(Reply.text("ok"));
        Agent agent = rig.agent()
                .model(model("openai-chat", "gpt-4.1"))
                .options(ALL.withReasoning(Reasoning.NONE))
                .build();

        assertThat(rig.entries(agent.generate("Hi").runId())).noneMatch(entry -> entry.containsKey("adjustments"));
    }

    @ParameterizedTest
    @CsvSource({
        "azure,/openai/v1,gpt-5.6,,openai-responses,",
        "azure,/openai/v1,gpt-5.6,HIGH,openai-responses,high",
        "azure,/openai/v1,prod,HIGH,openai-responses,high",
        "azure,/openai/v1,gpt-5.6,NONE,openai-chat,none",
        "azure,/openai/v1,gpt-5.4,,openai-chat,",
        "azure,/openai/deployments/prod,prod,HIGH,openai-chat,none",
        "gateway,/v1,gpt-5.6,,openai-chat,none",
        "gateway,/v1,gpt-6-astra,NONE,openai-responses,low",
        "gateway,/v1,gpt-5.4-pro,,openai-responses,"
    })
    void toolsWorkOnModelsWhoseChatRefusesThemBesideReasoning(
            String seller, String path, String name, Reasoning effort, String protocol, String sentEffort) {
        HttpProvider provider = provider(
                seller,
                new OpenAiChat(),
                builder -> builder.baseUrl(fake.baseUrl().replace("/v1", path))
                        .catalogue(ModelCatalogue.BUILT_IN.with("azure:prod", "gpt-5.6", ModelInfo.UNKNOWN)));
        fake.script(Reply.toolCall("lookup", "{}"), Reply.text("Soon."));
        Agent agent = rig.agent()
                .model(provider.model(name))
                .tools(new Orders())
                .options(ModelOptions.UNSET.withReasoning(effort))
                .build();

        assertThat(agent.generate("Where is it?").text()).isEqualTo("Soon.");

        assertThat(fake.requests()).hasSize(2).allSatisfy(request -> {
            assertThat(request.protocol()).isEqualTo(protocol);
            assertThat(request.json()
                            .at(protocol.equals("openai-chat") ? "/reasoning_effort" : "/reasoning/effort")
                            .stringValue(null))
                    .isEqualTo(sentEffort);
        });
    }

    @Test
    void aRequestsExtraBodyReplacesTheAgentsAndIsMergedAfterTheProviders() {
        HttpProvider provider =
                provider(builder -> builder.extraBody(Calls.json("{'metadata':{'a':'1','b':'1'},'user':'u'}")));
        Agent agent = rig.agent()
                .model(provider.model("m"))
                .tools(new Orders())
                .options(ModelOptions.UNSET.withExtraBody(Calls.json("{'top_k':4}")))
                .build();
        String hosted = "{'type':'function','function':{'name':'hosted','parameters':{'type':'object'}}}";
        fake.respond(request -> Reply.text("ok"));

        agent.generate(RunRequest.of("Hi")
                .options(ModelOptions.UNSET.withExtraBody(
                        Calls.json("{'metadata':{'b':'2'},'user':null,'tools':[" + hosted + "]}"))));
        agent.generate("Hi");

        List<String> own = List.of("model", "messages", "tools");
        assertThat(fake.awaitRequest(0).toolNames()).containsExactly("lookup", "hosted");
        assertThat(fake.awaitRequest(1).toolNames()).containsExactly("lookup");
        assertJson(fake.awaitRequest(0).json().asObject().without(own), "{'metadata':{'a':'1','b':'2'}}");
        assertJson(
                fake.awaitRequest(1).json().asObject().without(own),
                "{'metadata':{'a':'1','b':'1'},'user':'u','top_k':4}");
    }

    @Test
    void aFallbackGetsTheExtraBodyOnlyAtTheSameProviderAndNoSampling() {
        HttpProvider first = provider(builder -> {});
        Agent agent = rig.agent()
                .model(first.model("a"))
                .fallbackModels(first.model("b"), sold("other", "openai-chat", "c"))
                .options(ALL.withTemperature(0.5).withExtraBody("{\"user\":\"u\"}"))
                .build();
        Reply spent = Calls.body(429, "{'error':{'code':'insufficient_quota','message':'No credit'}}");
        fake.script(spent, spent, Reply.text("ok"));

        agent.generate("Hi");

        assertJson(
                fake.awaitRequest(1).json().asObject().without("messages"),
                "{'model':'b','stop':['END'],'seed':7,'user':'u'}");
        assertJson(fake.awaitRequest(2).json().asObject().without("messages"), "{'model':'c','stop':['END'],'seed':7}");
    }

    @Test
    void badOptionsAreRefusedAtOnceAndAnExtraBodyIsNotShown() {
        Map<String, Runnable> mistakes = Map.of(
                "top-p must be", () -> ALL.withTopP(1.5),
                "stop must not", () -> ALL.withStop(List.of("")),
                "must be one JSON object", () -> ALL.withExtraBody("{\"key\":secret}"),
                "must not set \"messages\"", () -> ALL.withExtraBody("{\"messages\":[]}"));

        mistakes.forEach((message, mistake) -> assertThatIllegalArgumentException()
                .isThrownBy(mistake::run)
                .withMessageContaining(message)
                .withMessageNotContaining("secret")
                .withNoCause());
        assertThat(ALL.withExtraBody("{\"key\":\"secret\"}").toString())
                .contains("END")
                .doesNotContain("secret");
    }

    @Test
    void ollamaIsToldOfAToolChoiceInWaysThatItHeeds() {
        ChatModel model = sold("ollama", "openai-chat", "qwen3:8b");

        assertThat(sent(model, with(Calls.TOOLS, ToolChoice.NONE)).propertyNames())
                .containsExactly("model", "messages");
        sent(model, with(Calls.TOOLS, ToolChoice.tool("lookup")));

        assertThat(fake.awaitRequest(1).instructions()).endsWith("must call the tool lookup.");
        assertThat(fake.awaitRequest(1).toolNames()).containsExactly("lookup");
    }

    @Test
    void moreToolsThanChatTakesGetAWarning() {
        List<ToolSpec> many = IntStream.range(0, 129)
                .mapToObj(i -> new ToolSpec("t" + i, "", "{}"))
                .toList();
        ChatModel model = sold("openai", "openai-chat", "gpt-4.1");
        try (Logged log = new Logged()) {
            sent(model, with(many.subList(0, 128), ToolChoice.AUTO));
            assertThat(log.lines).isEmpty();

            Calls.failure(model, with(many, ToolChoice.AUTO));

            assertThat(log.lines).singleElement().asString().contains("more than 128 tools");
        }
        fake.reset();
    }

    @ParameterizedTest
    @CsvSource({
        "openai-chat,/tools/0/function/parameters",
        "openai-responses,/tools/0/parameters",
        "anthropic,/tools/0/input_schema",
        "gemini,/tools/0/functionDeclarations/0/parametersJsonSchema"
    })
    void alternativesAtASchemasRootBecomeOneObject(String protocol, String pointer) {
        String branches = "[{'$ref':'#/$defs/ById'},"
                + "{'properties':{'shop':{'type':'string'},'key':{'type':'string'},'mail':{'type':'string'}},'required':['shop','mail']}]";
        String byId =
                "{'ById':{'properties':{'shop':{'type':'string'},'key':{'type':'integer'}},'required':['shop','key']}}";
        ToolSpec tool = new ToolSpec("find", "", Calls.json("{'oneOf':" + branches + ",'$defs':" + byId + "}"));

        JsonNode schema =
                sent(model(protocol), with(List.of(tool), ToolChoice.AUTO)).at(pointer);

        assertThat(schema.path("description").stringValue()).endsWith(Calls.json("{'oneOf':" + branches + "}"));
        assertJson(
                schema.asObject().without("description"),
                "{'type':'object','required':['shop'],'$defs':" + byId + ",'properties':{'shop':{'type':'string'},"
                        + "'key':{'anyOf':[{'type':'integer'},{'type':'string'}]},'mail':{'type':'string'}}}");
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '"',
            value = {
                "{'allOf':[{'properties':{'a':{}},'required':['a']},{'properties':{'b':{}},'required':['b']}]}|['a','b']",
                "{'$ref':'#/definitions/A','definitions':{'A':{'properties':{'a':{},'b':{}},'required':['b']}}}|['b']",
                "{'properties':{'a':{}},'if':{'required':['a']},'then':{'properties':{'b':{}},'required':['b']},'not':{'const':1}}|",
                "{'properties':{'a':{},'b':{}},'$ref':'#/$defs/A','$defs':{'A':{'anyOf':[{'$ref':'#/$defs/A'},{'$ref':'#/$defs/A'}]}}}|"
            })
    void soDoOtherConditionsThere(String given, String required) {
        ToolSpec tool = new ToolSpec("find", "", Calls.json(given));

        JsonNode schema =
                sent(model("anthropic"), with(List.of(tool), ToolChoice.AUTO)).at("/tools/0/input_schema");

        assertThat(schema.propertyNames()).doesNotContain("allOf", "$ref", "if", "then", "not");
        assertThat(schema.path("properties").propertyNames()).containsExactly("a", "b");
        assertJson(schema.path("required"), required == null ? "" : required);
    }

    @ParameterizedTest
    @CsvSource({"openai-chat", "openai-responses", "anthropic", "gemini"})
    void aReferenceIntoARootsBranchStillResolves(String protocol) {
        ToolSpec tool = new ToolSpec(
                "find",
                "",
                Calls.json("{'anyOf':[{'properties':{'from':{'type':'integer'}}},"
                        + "{'properties':{'to':{'$ref':'#/anyOf/0/properties/from'}}}]}"));

        JsonNode schema = sent(model(protocol), with(List.of(tool), ToolChoice.AUTO))
                .path("tools")
                .findParent("properties");

        assertJson(schema.at(schema.at("/properties/to/$ref").stringValue().substring(1)), "{'type':'integer'}");
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '"',
            value = {
                "{'reasoning_effort':'none'}||openai-chat",
                "|{'seed':7}|openai-chat",
                "{'user':'u','seed':null}|{'store':false}|openai-responses"
            })
    void anExtraBodyThatOnlyChatTakesKeepsTheRequestOnChat(String providers, String requests, String protocol) {
        ChatModel model = provider(
                        "azure",
                        new OpenAiChat(),
                        builder -> builder.extraBody(providers == null ? null : Calls.json(providers)))
                .model("gpt-5.6");

        sent(
                model,
                with(Calls.TOOLS, ToolChoice.AUTO)
                        .withOptions(ModelOptions.UNSET.withExtraBody(requests == null ? null : Calls.json(requests))));

        assertThat(fake.awaitRequest(0).protocol()).isEqualTo(protocol);
    }

    @ParameterizedTest
    @CsvSource({"ollama,deepseek-v4-flash:cloud", "vllm,deepseek-ai/DeepSeek-V4-Pro", "azure,DeepSeek-V4-Pro"})
    void deepSeeksModelsAtOtherServersGetTheUsualEffort(String seller, String name) {
        JsonNode body = sent(
                sold(seller, "openai-chat", name),
                hello(false).withOptions(ModelOptions.UNSET.withReasoning(Reasoning.NONE)));

        assertThat(body.has("thinking")).isFalse();
        assertJson(body.path("reasoning_effort"), "'none'");
    }

    @Test
    void theLimitThatChaiChoosesLeavesMostOfTheWindowToThePrompt() {
        ChatModel model = sold("openrouter", "anthropic", "openai/gpt-5-mini");

        assertThat(sent(model, hello(false)).path("max_tokens").intValue())
                .isBetween(16_000, model.info().contextWindow() / 4);
    }

    @Test
    void toolsThatAreKeptFromOllamaAreInTheTrace() {
        fake.script(Reply.text("ok"));
        Agent agent = rig.agent()
                .model(sold("ollama", "openai-chat", "qwen3:8b"))
                .tools(new Orders())
                .build();

        String run =
                agent.generate(RunRequest.of("Hi").toolChoice(ToolChoice.NONE)).runId();

        assertThat(rig.entries(run))
                .filteredOn(entry -> entry.containsKey("adjustments"))
                .extracting(entry -> entry.get("adjustments"))
                .containsExactly(List.of("the tools are left out: Ollama ignores that they are forbidden"));
    }
}
