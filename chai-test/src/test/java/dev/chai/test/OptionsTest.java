package dev.chai.test;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.net.http.HttpResponse;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/** Each row has options with a gap, a value for it that is accepted, one that is refused, and the complaint. */
class OptionsTest {

    @AutoClose
    private final FakeProvider fake = FakeProvider.start().respond(request -> Reply.text("Accepted"));

    private final Client client = new Client(fake);

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            m | 'temperature':%s | 2 | 2.1 | from 0 to 2
            m | 'top_p':%s | 0 | -0.1 | from 0 to 1
            gpt-4.1 | 'reasoning_effort':%s | null | 'low' | Unsupported parameter
            gpt-5-2025-08-07 | 'reasoning_effort':'%s' | minimal | none | does not support 'none'
            gpt-5.1 | 'reasoning_effort':'%s' | none | xhigh | does not support 'xhigh'
            gpt-5.6 | 'tools':null,'reasoning_effort':'%s' | xhigh | max | Use /v1/responses
            gpt-5 | 'temperature':%s | 1 | 0.2 | Only the default
            gpt-5 | 'top_p':%s | 1 | 0.5 | 'top_p' is not supported
            gpt-5.2 | 'temperature':0,'reasoning_effort':'%s' | none | low | Only the default
            %s | 'tools':null,'temperature':0 | gpt-5.4-mini | gpt-5.5 | Only the default
            %s | 'temperature':0 | gpt-4o | gpt-4o-search-preview | 'temperature' is not supported
            gpt-5.6-sol | 'reasoning_effort':'%s' | none | low | Function tools
            %s | 'seed':1 | gpt-5.4 | gpt-5.6 | Function tools
            %s | 'reasoning_effort':'low' | gpt-5.2 | gpt-5.4 | Function tools
            %s | 'seed':1 | openai/gpt-7 | gpt-7 | Function tools
            %s | 'stop':['a'] | o3-mini | o3 | 'stop' is not supported
            %s | 'stop':'a' | gpt-4.1 | gpt-5.1 | 'stop' is not supported
            gpt-4o | 'stop':['a','b','c',%s] | 'd' | 'd','e' | maximum length 4
            o4-mini | '%s':100 | max_completion_tokens | max_tokens | Use 'max_completion_tokens'
            gpt-4o | '%s':100 | max_tokens | max_output_tokens | Unsupported parameter
            gpt-4o | 'max_tokens':%s | 16384 | 16385 | at most 16384
            gpt-4.1 | 'max_completion_tokens':%s | 32768 | 32769 | at most 32768
            %s | 'response_format':{'type':'json_schema','json_schema':{'name':'a'}} | gpt-4o | gpt-4-turbo | json_schema
            openai/gpt-oss-120b | 'reasoning_effort':'%s' | low | none | low, medium, high
            qwen/qwen3.8-27b | 'reasoning_effort':'%s' | none | max | does not support 'max'
            mistral-small-latest | 'reasoning_effort':'%s' | high | low | none, high
            mistral-large-5 | 'reasoning_effort':'%s' | medium | none | low, medium, high
            mistral-5-flash | 'reasoning_effort':'%s' | max | medium | low, high, max
            zai-glm-5-3 | 'reasoning_effort':'%s' | low | none | low, high, max
            deepseek-v4-1-flash-1017 | 'reasoning_effort':'%s' | none | medium | none, low, high, max
            %s | 'reasoning_effort':'high' | mistral-medium-2604 | mistral-medium-2508 | Unsupported parameter
            %s | 'reasoning_effort':'high' | ministral-3:latest | ministral-8b-latest | Unsupported parameter
            deepseek-flash | 'reasoning_effort':'medium','tool_choice':'%s' | auto | required | Thinking mode
            deepseek-v4-pro | 'tool_choice':'required','thinking':{'type':'%s'} | disabled | enabled | Thinking mode
            deepseek-chat | 'response_format':{'type':'%s'} | json_object | json_schema | not supported
            deepseek-flash | 'max_tokens':%s | 393216 | 393217 | at most 393216
            """)
    void chat(String model, String options, String good, String bad, String complaint) throws Exception {
        check(Wire.CHAT, model, options, good, bad, complaint);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            m | '%s':1 | top_p | seed | 'seed'
            m | '%s':'a' | user | stop | 'stop'
            m | 'temperature':%s | 0 | 3 | from 0 to 2
            %s | 'reasoning':{'effort':'low'} | o3 | gpt-4o | Unsupported parameter
            gpt-5.6 | 'reasoning':{'effort':'%s'} | max | minimal | does not support 'minimal'
            gpt-5.5 | 'reasoning':{'effort':'%s'} | xhigh | max | does not support 'max'
            gpt-5.4-pro | 'reasoning':{'effort':'%s'} | medium | low | medium, high, xhigh
            gpt-5-pro | 'reasoning':{'effort':'%s'} | high | medium | are: high
            gpt-5.2-chat-latest | 'reasoning':{'effort':'%s'} | medium | high | are: medium
            %s | 'reasoning':{'effort':'none'} | gpt-5.3-codex | gpt-5.2-codex | does not support 'none'
            %s | 'reasoning':{'effort':'none'} | gpt-6-sol | gpt-6.1-sol | does not support 'none'
            %s | 'reasoning':{'effort':'none'} | gpt-7-luna | gpt-7-astra | does not support 'none'
            gpt-6-luna | 'temperature':0.5,'reasoning':{'effort':'%s'} | none | low | Only the default
            %s | 'top_p':1 | gpt-5.1 | gpt-5 | 'top_p' is not supported
            gpt-6-sol | 'max_output_tokens':%s | 128000 | 128001 | at most 128000
            %s | 'text':{'format':{'type':'json_schema','name':'a'}} | gpt-4.1 | gpt-3.5-turbo | json_schema
            """)
    void responses(String model, String options, String good, String bad, String complaint) throws Exception {
        check(Wire.RESPONSES, model, options, good, bad, complaint);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            m | 'temperature':%s | 1 | 1.1 | range: 0..1
            m | 'top_p':%s | 1 | 1.1 | range: 0..1
            m | '%s':1 | top_k | seed | Extra inputs
            m | 'thinking':{'type':'%s'} | adaptive | auto | thinking.type
            m | 'thinking':{'type':'enabled','budget_tokens':%s} | 1024 | 1023 | at least 1024
            m | 'thinking':{'type':'%s','budget_tokens':1024} | enabled | adaptive | Extra inputs
            m | 'thinking':{'type':'enabled','budget_tokens':1024},'tool_choice':{'type':'%s'} | auto | any | forces
            m | 'output_config':{'effort':'%s'} | max | minimal | effort level
            %s | 'thinking':{'type':'adaptive'} | claude-sonnet-4-6 | claude-sonnet-4-5-20250929 | thinking.type
            %s | 'thinking':{'type':'enabled','budget_tokens':1024} | claude-opus-4-6 | claude-opus-4-7 | thinking.type
            %s | 'thinking':{'type':'disabled'} | claude-opus-5 | claude-opus-5-5 | thinking.type
            %s | 'thinking':{'type':'disabled'} | claude-sonnet-5-20260801 | claude-fable-5 | thinking.type
            %s | 'thinking':{'type':'disabled'} | claude-haiku-6 | us.anthropic.claude-sonnet-6-v1:0 | thinking.type
            %s | 'thinking':{'type':'between_tools'} | claude-sonnet-5-5 | claude-sonnet-5-6 | thinking.type
            claude-sonnet-5-5 | 'thinking':{'display':'omitted','type':'%s'} | adaptive | between_tools | Extra inputs
            claude-sonnet-5-5 | 'thinking':{'type':'between_tools'},'output_config':{'effort':'%s'} | high | max | when
            %s | 'thinking':{'type':'disabled'},'output_config':{'effort':'max'} | claude-sonnet-5 | claude-opus-5 | when
            %s | 'output_config':{'effort':'low'} | claude-opus-4-5 | claude-haiku-4-5 | effort parameter
            claude-opus-4-5 | 'output_config':{'effort':'%s'} | high | max | effort level
            claude-opus-4-6 | 'output_config':{'effort':'%s'} | max | xhigh | effort level
            claude-sonnet-5 | 'temperature':%s | 1 | 0.5 | deprecated
            claude-opus-4-7 | 'top_p':%s | 0.99 | 1 | deprecated
            %s | 'top_k':5 | claude-opus-4-6 | claude-haiku-5-5 | deprecated
            claude-opus-4-6 | 'temperature':0,'thinking':{'type':'%s'} | disabled | adaptive | only be set to 1
            claude-opus-4-6 | 'top_k':5,'thinking':{'type':'%s'} | disabled | adaptive | must be unset
            claude-opus-4-6 | 'thinking':{'type':'adaptive'},'top_p':%s | 0.95 | 0.9 | at least 0.95
            %s | 'temperature':0,'top_p':1 | claude-sonnet-4-20250514 | claude-haiku-4-5 | cannot both
            %s | 'tool_choice':{'type':'any'} | claude-fable-5 | claude-fable-5-1 | tool_choice
            %s | 'tool_choice':{'type':'tool','name':'f'} | claude-haiku-5-5 | claude-sonnet-5-5 | tool_choice
            %s | 'output_config':{'format':{'type':'json_schema'}} | claude-opus-4-1 | claude-sonnet-4-0 | output format
            claude-haiku-4-5 | 'stop_sequences':['%s'] | END | ` ` | non-whitespace
            claude-haiku-4-5 | 'max_tokens':%s | 64000 | 64001 | > 64000
            claude-opus-4-1@20250805 | 'max_tokens':%s | 32000 | 32001 | > 32000
            claude-opus-7 | 'max_tokens':%s | 128000 | 128001 | > 128000
            """)
    void anthropic(String model, String options, String good, String bad, String complaint) throws Exception {
        check(Wire.ANTHROPIC, model, options, good, bad, complaint);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            m | 'temperature':%s | 2 | 2.5 | from 0 to 2
            m | 'top_p':%s | 1 | 2 | from 0 to 1
            m | 'seed':%s | 2147483647 | 2147483648 | seed value
            m | 'stopSequences':['a','b','c','d',%s] | 'e' | 'e','f' | must not exceed 5
            m | '%s':100 | maxOutputTokens | maxTokens | Unknown name
            m | 'thinkingConfig':{'thinkingLevel':'LOW','thinkingBudget':%s} | null | 0 | only one
            m | 'thinkingConfig':{'thinkingLevel':'%s'} | XHIGH | MAX | level MAX
            m | 'thinkingConfig':{'thinkingBudget':%s} | -1 | -2 | at least 1
            %s | 'thinkingConfig':{'thinkingLevel':'low'} | gemini-3-flash-preview | gemini-2.5-pro | level is not
            %s | 'thinkingConfig':{'thinkingLevel':'MINIMAL'} | gemini-3.6-flash | gemini-3.7-flash | level MINIMAL
            %s | 'thinkingConfig':{'thinkingLevel':'MINIMAL'} | gemini-5-flash-lite | gemini-3.1-pro-preview | level MINIMAL
            %s | 'thinkingConfig':{'thinkingLevel':'XHIGH'} | gemini-4-neon | gemini-4-argon | level XHIGH
            gemma-4-31b-it | 'thinkingConfig':{'thinkingLevel':'%s'} | HIGH | LOW | level LOW
            gemini-2.5-pro | 'thinking_config':{'thinking_budget':%s} | 128 | 0 | 128 to 32768
            gemini-2.5-flash | 'thinkingConfig':{'thinkingBudget':%s} | 24576 | 24577 | 1 to 24576
            gemini-2.5-flash-lite | 'thinkingConfig':{'thinkingBudget':%s} | 0 | 511 | 512 to 24576
            gemini-2.0-flash | 'thinkingConfig':{'thinkingBudget':%s} | 0 | 1024 | no thinking budget
            %s | 'thinkingConfig':{'thinkingBudget':0} | gemini-3.5-flash | gemini-3.1-pro-preview | budget 0
            %s | 'thinkingConfig':{'thinkingBudget':1024} | gemini-3.8-flash | gemini-4-carbon | no thinking budget
            %s | 'maxOutputTokens':65537 | gemini-4-argon | gemini-3.8-flash | from 1 to 65536
            %s | 'responseMimeType':'application/json' | gemini-3.5-flash | gemini-2.5-flash | Function calling
            """)
    void gemini(String model, String options, String good, String bad, String complaint) throws Exception {
        check(Wire.GEMINI, model, "'generationConfig':{" + options + "}", good, bad, complaint);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            CHAT | 'reasoning_effort':'max','temperature':0,'top_p':0.5,'seed':1,'stop':['a','b','c','d','e'],'max_tokens':999999
            RESPONSES | 'reasoning':{'effort':'minimal'},'temperature':0,'top_p':0.5,'max_output_tokens':999999
            ANTHROPIC | 'thinking':{'type':'adaptive'},'temperature':0,'top_p':0.5,'max_tokens':999999,'tool_choice':{'type':'any'}
            GEMINI | 'generationConfig':{'thinkingConfig':{'thinkingBudget':0},'maxOutputTokens':999999,'responseMimeType':'application/json'}
            """)
    void anUnknownModelTakesWhatItsProtocolAllows(Wire wire, String options) throws Exception {
        for (String model : new String[] {"m", "test-model", "gpt-test", "claude-test", "gemini-test", "gpt-oss:20b"}) {
            assertThat(post(wire, model, options).body()).as(model).contains("Accepted");
        }
    }

    @ParameterizedTest
    @CsvSource({"CHAT, gpt-4.1, 128", "GEMINI, m, 512"})
    void limitsTheNumberOfTools(Wire wire, String model, int max) throws Exception {
        String tool = wire == Wire.CHAT
                ? "{'type':'function','function':{'name':'f%d'}}"
                : "{'functionDeclarations':[{'name':'f%d'}]}";
        String tools = IntStream.range(0, max).mapToObj(tool::formatted).collect(Collectors.joining(","));

        check(wire, model, "'tools':[%s]", tools, tools + "," + tool.formatted(max), String.valueOf(max));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            CHAT      | {'type':'function','function':{'name':'f','parameters':%s}} | oneOf anyOf allOf enum const not
            RESPONSES | {'type':'function','name':'f','parameters':%s}              | oneOf anyOf allOf enum const not
            ANTHROPIC | {'name':'f','input_schema':%s}                              | oneOf anyOf allOf
            """)
    void someKeywordsMayNotBeAtTheRootOfAToolsSchema(Wire wire, String tool, String keywords) throws Exception {
        String tools = "'tools':[" + tool + "]";
        for (String keyword : keywords.split(" ", -1)) {
            String schema = "{'type':'object','" + keyword + "':" + (keyword.equals("not") ? "{}" : "[{}]") + "}";
            check(wire, "m", tools, "{'type':'object','properties':{'a':" + schema + "}}", schema, "at the top level");
        }
        check(wire, "m", tools, "{'type':'object'}", "{'properties':{}}", "'object'");
    }

    @Test
    void openAiNamesTheParameterAndTheCode() throws Exception {
        fake.script(Reply.text("Kept"));
        HttpResponse<String> response = post(Wire.CHAT, "gpt-5", "'max_tokens':100");

        JsonNode error = Client.json(response.body()).path("error");
        assertThat(error.path("type").stringValue()).isEqualTo("invalid_request_error");
        assertThat(error.path("param").stringValue()).isEqualTo("max_tokens");
        assertThat(error.path("code").stringValue()).isEqualTo("unsupported_parameter");
        assertThat(response.headers().firstValue("x-request-id")).isPresent();
        assertThat(post(Wire.CHAT, "gpt-5", "").body()).contains("Kept");
    }

    @Test
    void chatDoesNotFindAModelThatOnlyResponsesServes() throws Exception {
        assertThat(post(Wire.RESPONSES, "gpt-5.4-pro", "").statusCode()).isEqualTo(200);
        assertThat(post(Wire.CHAT, "gpt-5.4-pro", "").statusCode()).isEqualTo(404);
    }

    @ParameterizedTest
    @CsvSource({"max_tokens, max_completion_tokens", "random_seed, seed"})
    void mistralRefusesOpenAisFieldsInItsOwnShape(String own, String openAis) throws Exception {
        assertThat(post(Wire.CHAT, "codestral-2508", "'" + own + "':100").statusCode())
                .isEqualTo(200);
        HttpResponse<String> response = post(Wire.CHAT, "codestral-2508", "'" + openAis + "':100");

        assertThat(response.statusCode()).isEqualTo(422);
        assertThat(Client.json(response.body()).at("/message/detail/0/loc/1").stringValue())
                .isEqualTo(openAis);
    }

    private void check(Wire wire, String model, String options, String good, String bad, String complaint)
            throws Exception {
        assertThat(post(wire, model.replace("%s", good), options.replace("%s", good))
                        .body())
                .contains("Accepted");
        HttpResponse<String> response = post(wire, model.replace("%s", bad), options.replace("%s", bad));

        assertThat(response.statusCode()).isEqualTo(400);
        assertThat(response.body()).contains(complaint, wire == Wire.GEMINI ? "INVALID_ARGUMENT" : "invalid_request_");
        assertThatThrownBy(fake::verify).hasMessageContainingAll("rejected as invalid", complaint);
    }

    private HttpResponse<String> post(Wire wire, String model, String options) throws Exception {
        ObjectNode body = (ObjectNode) Client.json(wire.body(false).replace('\'', '"'));
        body.setAll((ObjectNode) Client.json("{" + options.replace('\'', '"') + "}"));
        if (wire != Wire.GEMINI) {
            body.put("model", model);
        }
        return client.post(wire.path(false).replace("/m:", "/" + model + ":"), body.toString());
    }
}
