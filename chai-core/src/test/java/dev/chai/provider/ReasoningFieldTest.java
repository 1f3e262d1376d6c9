package dev.chai.provider;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.model.Message;
import dev.chai.model.Part;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ReasoningFieldTest extends ProviderFixture {

    @ParameterizedTest
    @ValueSource(strings = {"reasoning", "reasoning_content"})
    void reasoningKeepsTheNameOfItsField(String field) {
        String thought = "{'choices':[{'delta':{'" + field + "':'Hm'}}]}";
        fake.script(Calls.events(thought, thought, "{'choices':[{'delta':{'content':'a'}}]}", "[DONE]"));

        Message reply = Calls.complete(model("openai-chat"), Calls.hello(true)).message();

        assertThat(reply.parts().get(0)).isEqualTo(new Part.Reasoning("HmHm", new Part.Opaque("p/openai-chat", field)));
    }
}
