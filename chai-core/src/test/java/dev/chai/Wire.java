package dev.chai;

import dev.chai.provider.HttpProvider;
import dev.chai.provider.openai.OpenAiChat;
import dev.chai.test.FakeProvider;

/** The protocols, for tests that run on each. */
public enum Wire {
    OPENAI_CHAT;

    public static final String KEY = "sk-test-0123456789abcdef";

    public HttpProvider.Builder provider(String name, FakeProvider fake) {
        return HttpProvider.builder(name, new OpenAiChat())
                .baseUrl(fake.baseUrl())
                .apiKey(KEY);
    }
}
