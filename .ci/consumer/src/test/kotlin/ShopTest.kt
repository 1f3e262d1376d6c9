package example

import dev.chai.test.AutoConfigureFakeProvider
import dev.chai.test.FakeProvider
import dev.chai.test.Reply
import org.assertj.core.api.Assertions.assertThat
import org.junit.jupiter.params.ParameterizedTest
import org.junit.jupiter.params.provider.CsvSource
import org.springframework.beans.factory.annotation.Autowired
import org.springframework.boot.test.context.SpringBootTest
import org.springframework.boot.test.web.server.LocalServerPort
import org.springframework.web.client.RestClient

@SpringBootTest(
    webEnvironment = SpringBootTest.WebEnvironment.RANDOM_PORT,
    properties = ["chai.agent.model=openai:gpt-5", "server.address=127.0.0.1", "logging.level.root=warn"],
)
@AutoConfigureFakeProvider
class ShopTest(@param:Autowired val model: FakeProvider, @param:LocalServerPort val port: Int) {

    @ParameterizedTest
    @CsvSource(
        delimiter = '|',
        textBlock = """
        find    | {"text":"lid"}                                            | lid null 10 2 true
        find    | {"text":"lid","limit":null,"page":null}                   | lid null 10 2 true
        find    | {"text":"lid","tag":"a","limit":3,"page":4,"exact":false} | lid a 3 4 false
        find    | {"text":"lid","limit":0}                                  | limit: must be greater
        find    | {"text":""}                                               | Give some text.
        find    | {}                                                        | text: required
        reserve | {"line":{"sku":"a"}}                                      | {"sku":"a","quantity":1,"note":null,"isGift":true}
        reserve | {"line":{"sku":"a","quantity":null,"isGift":false}}       | {"sku":"a","quantity":1,"note":null,"isGift":false}
        reserve | {"line":{"sku":"a","quantity":0}}                         | line.quantity: must be greater
        reserve | {"line":{}}                                               | line.sku: required""",
    )
    fun callsAKotlinTool(tool: String, arguments: String, result: String) {
        model.script(Reply.toolCall(tool, arguments), Reply.text("Done."))

        val answer = RestClient.create().post().uri("http://127.0.0.1:$port/chat").body("Go").retrieve()

        assertThat(answer.body(String::class.java)).isEqualTo("Done.")
        assertThat(model.awaitRequest(1).latestToolResults().single().content()).contains(result)
    }
}
