package dev.chai.provider.openai;

import dev.chai.provider.Protocol;
import dev.chai.provider.ReplyDraft;
import dev.chai.provider.ReplyReader;
import dev.chai.provider.RequestWriter;
import dev.chai.provider.Target;
import java.net.URI;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The {@code openai-responses} protocol: OpenAI's Responses API, with nothing stored on the server. */
public record OpenAiResponses() implements Protocol {

    @Override
    public String name() {
        return "openai-responses";
    }

    @Override
    public String vendorUrl() {
        return OpenAi.URL;
    }

    @Override
    public String path(String model, boolean streamed) {
        return "/responses";
    }

    @Override
    public Map<String, String> headers(URI baseUrl, @Nullable String apiKey) {
        return OpenAi.headers(baseUrl, apiKey);
    }

    @Override
    public String historyField() {
        return "input";
    }

    @Override
    public RequestWriter writer(Target target) {
        return new ResponsesWriter(target);
    }

    @Override
    public ReplyReader reader(ReplyDraft reply) {
        return new ResponsesReader(reply);
    }
}
