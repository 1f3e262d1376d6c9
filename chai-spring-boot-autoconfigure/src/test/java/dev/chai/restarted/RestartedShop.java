package dev.chai.restarted;

import dev.chai.agent.Agent;
import dev.chai.agent.RunRequest;
import dev.chai.autoconfigure.ChaiAutoConfiguration;
import dev.chai.provider.HttpProvider;
import dev.chai.provider.openai.OpenAiChat;
import dev.chai.tool.ChaiTool;
import dev.chai.tool.Tool;
import dev.chai.tool.Tools;
import jakarta.validation.constraints.Min;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.jackson.autoconfigure.JacksonAutoConfiguration;
import org.springframework.boot.validation.autoconfigure.ValidationAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.ParameterizedTypeReference;
import org.springframework.util.Assert;
import reactor.core.publisher.Mono;
import tools.jackson.core.JsonGenerator;
import tools.jackson.databind.JacksonModule;
import tools.jackson.databind.SerializationContext;
import tools.jackson.databind.ValueSerializer;
import tools.jackson.databind.module.SimpleModule;

/** The application of {@code RestartTest}, which loads this package anew for each start. */
@Configuration(proxyBeanMethods = false)
@ImportAutoConfiguration({ChaiAutoConfiguration.class, JacksonAutoConfiguration.class, ValidationAutoConfiguration.class
})
public class RestartedShop implements Consumer<String> {

    enum Size {
        SMALL
    }

    record Line(Size size, @Min(1) int quantity) {}

    record Card(String number) {}

    record Receipt(List<Line> lines, Card card) {}

    static class Orders {
        @ChaiTool(description = "Orders a line")
        List<Receipt> order(Line line) {
            return List.of(new Receipt(List.of(line), new Card("4111")));
        }

        @ChaiTool(description = "Orders it later")
        Mono<Line> later(Line line) {
            return Mono.just(line);
        }
    }

    @Bean
    Orders orders() {
        return new Orders();
    }

    @Bean
    Tool echo() {
        return Tools.of("echo", "Returns it", Line.class, (line, context) -> line);
    }

    @Bean
    JacksonModule masks() {
        return new SimpleModule().addSerializer(Card.class, new ValueSerializer<>() {
            @Override
            public void serialize(Card card, JsonGenerator json, SerializationContext context) {
                json.writeString("****");
            }
        });
    }

    /** Starts, uses one agent of Boot's and one with no beans against the provider at this URL, and stops. */
    @Override
    public void accept(String url) {
        try (var context = new SpringApplicationBuilder(RestartedShop.class)
                        .web(WebApplicationType.NONE)
                        .registerShutdownHook(false)
                        .run(
                                "--chai.providers.fake.base-url=" + url,
                                "--chai.agent.model=fake:m",
                                "--chai.agent.tools=order,later,echo");
                HttpProvider own = HttpProvider.builder("own", new OpenAiChat())
                        .baseUrl(url)
                        .build()) {
            Agent agent = context.getBean(Agent.class);
            use(agent);
            use(Agent.builder()
                    .model(own.model("m"))
                    .tools(new Orders(), echo(), agent.asTool("child", "Hands over"))
                    .build());
        }
    }

    private static void use(Agent agent) {
        // Not with equals: Java 17 itself keeps the last record class whose equals was linked.
        Assert.state(agent.generate("tools", Line.class).output().quantity() == 1, "Another line");
        var lines = new ParameterizedTypeReference<List<Line>>() {};
        Assert.state(
                agent.generate(RunRequest.of("list"), lines).output().get(0).quantity() == 1, "Other lines");
        // This type outlives the application, unlike the validator that checks it.
        agent.stream(RunRequest.of("map"), Map.class).blockLast();
    }
}
