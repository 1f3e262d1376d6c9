package dev.chai.test;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.net.http.HttpResponse;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RulesTest {

    @AutoClose
    private final FakeProvider fake = FakeProvider.start().respond(request -> Reply.text("Accepted"));

    private final Client client = new Client(fake);

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            CHAT      | 'model':'m',     | ``                                       | names no model
            CHAT      | 'name':'f'       | 'name':'f g'                             | does not match
            CHAT      | 'role':'user'    | 'role':'human'                           | Invalid message role
            RESPONSES | input_text       | output_text                              | input_text
            RESPONSES | 'f' | 'f','strict':true,'parameters':{'type':'object'}      | additionalProperties
            RESPONSES | 'input':[        | 'input':[{'type':'reasoning'},           | summary
            ANTHROPIC | 'max_tokens':2000, | ``                                     | max_tokens
            ANTHROPIC | 'Hi'             | ' '                                      | non-whitespace
            ANTHROPIC | 'system'         | 'instructions'                           | Extra inputs
            ANTHROPIC | 2000 | 2000,'thinking':{'type':'enabled','budget_tokens':2000} | budget_tokens
            GEMINI    | {'text':'Hi'}    | ``                                       | must not be empty
            GEMINI    | 'role':'user'    | 'role':'assistant'                       | valid role
            GEMINI    | 'tools'          | 'functions'                              | Unknown name
            """)
    void refusesAMalformedRequest(Wire wire, String good, String bad, String complaint) throws Exception {
        HttpResponse<String> response =
                client.post(wire.path(false), wire.body(false).replace(good, bad));

        assertThat(response.statusCode()).isEqualTo(400);
        assertThat(response.body()).contains(complaint);
        assertThatThrownBy(fake::verify).hasMessageContainingAll("rejected as invalid", complaint);
    }

    @Test
    void geminiTakesAStreamBackAsOneContentPerChunk() throws Exception {
        fake.script(Reply.toolCall("f", "{}").andToolCall("f", "{}").withReasoning("Hm"));
        var chunks = Client.events(Wire.GEMINI.post(client, true).body());
        String contents =
                String.join(",", chunks.stream().map(Wire.GEMINI::echo).toList());
        String results = Wire.GEMINI.results(Client.json(chunks.toString()));

        assertThat(Wire.GEMINI.post(client, true, contents, results).body()).contains("Accepted");
        assertThat(fake.awaitRequest(1).latestToolResults()).hasSize(2);
    }

    @Test
    void geminiTakesForeignCallsWithTheSkipMarker() throws Exception {
        String calls = "{'role':'model','parts':[{'functionCall':{'name':'f'},"
                + "'thoughtSignature':'skip_thought_signature_validator'},{'functionCall':{'name':'g'}}]}";
        String f = "{'functionResponse':{'name':'f','response':{'error':'no'}}}";
        String g = "{'functionResponse':{'name':'g','response':{'output':{'n':1}}}}";

        assertThat(Wire.GEMINI
                        .post(client, false, calls, "{'parts':[" + f + "," + g + "]}")
                        .body())
                .contains("Accepted");
        assertThat(fake.awaitRequest(0).toolResults())
                .containsExactly(
                        new ReceivedRequest.ToolResult("f#0", "f", "{\"error\":\"no\"}"),
                        new ReceivedRequest.ToolResult("g#1", "g", "{\"n\":1}"));
        assertThat(Wire.GEMINI
                        .post(client, false, calls, "{'parts':[" + g + "," + f + "]}")
                        .body())
                .contains("same order");
    }
}
