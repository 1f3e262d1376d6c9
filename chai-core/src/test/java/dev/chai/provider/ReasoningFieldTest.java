package dev.chai.provider;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.model.Message;
import dev.chai.model.ModelRequest;
import dev.chai.model.Part;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import tools.jackson.databind.JsonNode;

class ReasoningFieldTest extends ProviderFixture {

    @ParameterizedTest
    @ValueSource(strings = {"reasoning", "reasoning_content"})
    void reasoningKeepsTheNameOfItsField(String field) {
        String thought = "{'choices':[{'delta':{'" + field + "':'Hm'}}]}";
        fake.script(Calls.events(thought, thought, "{'choices':[{'delta':{'content':'a'}}]}", "[DONE]"));

        Message reply = Calls.complete(model("openai-chat"), Calls.hello(true)).message();

        assertThat(reply.parts().get(0)).isEqualTo(new Part.Reasoning("HmHm", new Part.Opaque("p/openai-chat", field)));
        assertJson(sentBack(reply), "{'role':'assistant','content':'a','" + field + "':'HmHm'}");
    }

    @Test
    void besideItsDetailsOnlyTheyGoBack() {
        String details = "'reasoning_details':[{'type':'reasoning.text','text':'Hm'}]";
        fake.script(Calls.body(
                200,
                "{'choices':[{'finish_reason':'stop','message':{'content':'a','reasoning':'Hm'," + details + "}}]}"));

        Message reply = Calls.complete(model("openai-chat"), Calls.hello(false)).message();

        assertJson(sentBack(reply), "{'role':'assistant','content':'a'," + details + "}");
    }

    private JsonNode sentBack(Message reply) {
        return sent(model("openai-chat"), ModelRequest.of(List.of(Message.user("Hi"), reply, Message.user("And?"))))
                .at("/messages/1");
    }
}
