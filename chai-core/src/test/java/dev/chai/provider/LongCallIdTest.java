package dev.chai.provider;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.model.ChatModel;
import dev.chai.model.Message;
import dev.chai.model.ModelRequest;
import dev.chai.provider.openai.OpenAiChat;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Kimi's ids hold the tool's name, and it reads them back. OpenAI refuses any of more than 40 characters. */
class LongCallIdTest extends ProviderFixture {

    private static final String ID = "functions.list_open_orders_for_one_customer:0";

    @Test
    void itIsKeptOnlyForAModelOfTheIssuerThatTakesIt() {
        HttpProvider issuer = provider(builder -> {});
        fake.script(Calls.body(
                200,
                "{'choices':[{'finish_reason':'tool_calls','message':{'tool_calls':[{'id':'" + ID
                        + "','type':'function','function':{'name':'lookup','arguments':'{}'}}]}}]}"));
        Message reply =
                Calls.complete(issuer.model("kimi-k3"), Calls.hello(false)).message();
        ModelRequest next = Calls.request(false, List.of(Message.user("Hello"), reply, Calls.results(reply)));

        assertJson(
                sent(issuer.model("kimi-k3"), next).at("/messages/2/tool_calls/0"),
                "{'id':'" + ID + "','type':'function','function':{'name':'lookup','arguments':'{}'}}");
        assertThat(fake.awaitRequest(1).toolResults().get(0).callId()).isEqualTo(ID);
        for (ChatModel other : List.of(
                issuer.model("gpt-5"),
                provider("other", new OpenAiChat(), builder -> {}).model("m"))) {
            assertThat(sent(other, next).toString()).doesNotContain(ID).contains("c00000000");
        }
    }
}
