package dev.chai;

import dev.chai.provider.HttpProvider;
import dev.chai.provider.Protocol;
import dev.chai.provider.anthropic.AnthropicMessages;
import dev.chai.provider.google.Gemini;
import dev.chai.provider.openai.OpenAiChat;
import dev.chai.provider.openai.OpenAiResponses;
import dev.chai.test.FakeProvider;

/** The protocols, for tests that run on each. */
public enum Wire {
    OPENAI_CHAT,
    OPENAI_RESPONSES,
    ANTHROPIC,
    GEMINI;

    public static final String KEY = "sk-test-0123456789abcdef";

    public HttpProvider.Builder provider(String name, FakeProvider fake) {
        Protocol protocol = switch (this) {
            case OPENAI_CHAT -> new OpenAiChat();
            case OPENAI_RESPONSES -> new OpenAiResponses();
            case ANTHROPIC -> new AnthropicMessages();
            case GEMINI -> new Gemini();
        };
        return HttpProvider.builder(name, protocol).baseUrl(fake.baseUrl()).apiKey(KEY);
    }
}
