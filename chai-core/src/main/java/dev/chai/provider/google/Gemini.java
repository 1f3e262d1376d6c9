package dev.chai.provider.google;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.chai.provider.Protocol;
import dev.chai.provider.ReplyDraft;
import dev.chai.provider.ReplyReader;
import dev.chai.provider.RequestWriter;
import dev.chai.provider.Target;
import java.net.URI;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.web.util.UriUtils;

/** The {@code gemini} protocol: {@code generateContent}, on the Gemini API and on Vertex AI. */
public record Gemini() implements Protocol {

    @Override
    public String name() {
        return "gemini";
    }

    @Override
    public String vendorUrl() {
        return "https://generativelanguage.googleapis.com/v1beta";
    }

    @Override
    public String path(String model, boolean streamed) {
        String name = UriUtils.encode(model.replaceFirst("^models/", ""), UTF_8);
        return "/models/" + name + (streamed ? ":streamGenerateContent?alt=sse" : ":generateContent");
    }

    @Override
    public Map<String, String> headers(URI baseUrl, @Nullable String apiKey) {
        return apiKey == null ? Map.of() : Map.of("x-goog-api-key", apiKey);
    }

    @Override
    public String historyField() {
        return "contents";
    }

    @Override
    public RequestWriter writer(Target target) {
        return new GeminiWriter(target);
    }

    @Override
    public ReplyReader reader(ReplyDraft reply) {
        return new GeminiReader(reply);
    }
}
