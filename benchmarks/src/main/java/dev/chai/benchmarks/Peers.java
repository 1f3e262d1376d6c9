package dev.chai.benchmarks;

import dev.langchain4j.http.client.HttpClientBuilder;
import dev.langchain4j.http.client.jdk.JdkHttpClientBuilder;
import dev.langchain4j.model.openai.OpenAiChatModel;
import dev.langchain4j.model.openai.OpenAiStreamingChatModel;
import dev.langchain4j.service.AiServices;
import dev.langchain4j.service.TokenStream;
import java.net.http.HttpClient;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Flow;
import java.util.function.Supplier;
import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.openai.OpenAiChatOptions;
import org.springframework.core.task.SimpleAsyncTaskExecutor;
import org.springframework.core.task.VirtualThreadTaskExecutor;
import reactor.adapter.JdkFlowAdapter;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** The other libraries. LangChain4j has its defaults and two tuned modes, of which the cheaper counts as its best. */
final class Peers {

    interface Assistant {
        String chat(String question);

        TokenStream tokens(String question);
    }

    interface AsyncAssistant {
        CompletableFuture<String> chat(String question);

        Flow.Publisher<String> tokens(String question);
    }

    private Peers() {}

    static Client client(String name, Job job, String baseUrl, Shop shop) {
        Executor virtual = new VirtualThreadTaskExecutor();
        // Nobody would give 5,000 waiting runs a platform thread each.
        Executor usual = job.has("measure") ? virtual : new SimpleAsyncTaskExecutor();
        return switch (name) {
            case "spring-ai" -> springAi(job, baseUrl, shop, usual);
            case "langchain4j" ->
                blocking(job, service(Assistant.class, job, baseUrl, shop, JdkHttpClientBuilder::new), usual);
            case "langchain4j-virtual" ->
                blocking(job, service(Assistant.class, job, baseUrl, shop, () -> tuned(virtual)), virtual);
            case "langchain4j-async" ->
                async(job, service(AsyncAssistant.class, job, baseUrl, shop, () -> tuned(Runnable::run)));
            default -> throw new IllegalArgumentException(name);
        };
    }

    private static HttpClientBuilder tuned(Executor executor) {
        return new JdkHttpClientBuilder()
                .httpClientBuilder(HttpClient.newBuilder()
                        .version(HttpClient.Version.HTTP_1_1)
                        .executor(executor));
    }

    private static <T> T service(Class<T> type, Job job, String baseUrl, Shop shop, Supplier<HttpClientBuilder> http) {
        AiServices<T> service = AiServices.builder(type).systemMessage(Client.INSTRUCTIONS);
        if (job.streamed()) {
            service.streamingChatModel(OpenAiStreamingChatModel.builder()
                    .httpClientBuilder(http.get())
                    .baseUrl(baseUrl)
                    .apiKey("key")
                    .modelName("m")
                    .build());
        } else {
            service.chatModel(OpenAiChatModel.builder()
                    .httpClientBuilder(http.get())
                    .baseUrl(baseUrl)
                    .apiKey("key")
                    .modelName("m")
                    .build());
        }
        return (job.number("tools", 10) == 0 ? service : service.tools(shop)).build();
    }

    private static Client blocking(Job job, Assistant assistant, Executor threads) {
        if (!job.streamed()) {
            return new Client.Blocking(threads, () -> assistant.chat(Client.QUESTION));
        }
        return new Client.Async(() -> {
            CompletableFuture<String> answer = new CompletableFuture<>();
            StringBuilder text = new StringBuilder();
            assistant
                    .tokens(Client.QUESTION)
                    .onPartialResponse(text::append)
                    .onCompleteResponse(response -> answer.complete(text.toString()))
                    .onError(answer::completeExceptionally)
                    .start();
            return answer;
        });
    }

    private static Client async(Job job, AsyncAssistant assistant) {
        return job.streamed()
                ? Client.of(() -> joined(JdkFlowAdapter.flowPublisherToFlux(assistant.tokens(Client.QUESTION))))
                : new Client.Async(() -> assistant.chat(Client.QUESTION));
    }

    private static Client springAi(Job job, String baseUrl, Shop shop, Executor threads) {
        ChatClient.Builder builder = ChatClient.builder(org.springframework.ai.openai.OpenAiChatModel.builder()
                        .options(OpenAiChatOptions.builder()
                                .baseUrl(baseUrl)
                                .apiKey("key")
                                .model("m")
                                .build())
                        .build())
                .defaultSystem(Client.INSTRUCTIONS);
        ChatClient chat = (job.number("tools", 10) == 0 ? builder : builder.defaultTools(shop)).build();
        return job.streamed()
                ? Client.of(() -> joined(chat.prompt(Client.QUESTION).stream().content()))
                : new Client.Blocking(
                        threads,
                        () -> String.valueOf(chat.prompt(Client.QUESTION).call().content()));
    }

    private static Mono<String> joined(Flux<String> deltas) {
        return deltas.collect(StringBuilder::new, StringBuilder::append).map(StringBuilder::toString);
    }
}
