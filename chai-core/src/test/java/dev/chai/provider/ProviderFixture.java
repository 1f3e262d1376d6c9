package dev.chai.provider;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.model.ChatModel;
import dev.chai.model.ModelRequest;
import dev.chai.provider.openai.OpenAiChat;
import dev.chai.test.FakeProvider;
import dev.chai.test.Reply;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.params.provider.Arguments;
import tools.jackson.databind.JsonNode;

/** A fake server, and providers on it that are closed after each test. */
abstract class ProviderFixture {

    static final String KEY = "sk-Test/0123456789abcdef";

    final FakeProvider fake = FakeProvider.start();
    private final List<HttpProvider> providers = new ArrayList<>();

    @AfterEach
    void closeAll() {
        providers.forEach(HttpProvider::close);
        fake.close();
    }

    /** Each protocol's name, plain and streamed. */
    static Stream<Arguments> everyWay() {
        return everyProtocol().flatMap(name -> Stream.of(Arguments.of(name, false), Arguments.of(name, true)));
    }

    static Stream<String> everyProtocol() {
        return Calls.PROTOCOLS.stream().map(Protocol::name);
    }

    HttpProvider provider(Protocol protocol, Consumer<HttpProvider.Builder> settings) {
        return provider("p", protocol, settings);
    }

    HttpProvider provider(String name, Protocol protocol, Consumer<HttpProvider.Builder> settings) {
        HttpProvider.Builder builder =
                HttpProvider.builder(name, protocol).baseUrl(fake.baseUrl()).apiKey(KEY);
        settings.accept(builder);
        HttpProvider provider = builder.build();
        providers.add(provider);
        return provider;
    }

    HttpProvider provider(Consumer<HttpProvider.Builder> settings) {
        return provider(new OpenAiChat(), settings);
    }

    ChatModel model(String protocol) {
        return model(protocol, "m");
    }

    ChatModel model(String protocol, String name) {
        return provider(Calls.protocol(protocol), builder -> {}).model(name);
    }

    /** The body that the server accepted for this request. */
    JsonNode sent(ChatModel model, ModelRequest request) {
        fake.script(Reply.text("ok"));
        Calls.complete(model, request);
        return fake.awaitRequest(fake.requestCount() - 1).json();
    }

    static void assertJson(JsonNode actual, String singleQuoted) {
        assertThat((Object) actual).isEqualTo(Json.tree(Calls.json(singleQuoted)));
    }
}
