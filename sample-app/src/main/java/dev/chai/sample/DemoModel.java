package dev.chai.sample;

import dev.chai.provider.HttpProvider;
import dev.chai.provider.openai.OpenAiChat;
import dev.chai.test.FakeProvider;
import dev.chai.test.ReceivedRequest;
import dev.chai.test.Reply;
import java.math.BigDecimal;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.PropertySource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** A script that stands in for a model, on a real loopback socket, so that the sample needs no key. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnProperty(name = "chai.agent.model", havingValue = "demo:scripted")
@PropertySource("classpath:demo.properties")
class DemoModel {

    private static final Pattern ORDER = Pattern.compile("\\d{1,9}");
    private static final Pattern REFUND = Pattern.compile("(\\d{1,9}(?:\\.\\d{1,9})?) of order (\\d{1,9})");

    @Bean
    FakeProvider demoServer() {
        return FakeProvider.start().respond(DemoModel::reply);
    }

    @Bean
    HttpProvider demoProvider(FakeProvider demoServer) {
        return HttpProvider.builder("demo", new OpenAiChat())
                .baseUrl(demoServer.baseUrl())
                .build();
    }

    private static Reply reply(ReceivedRequest request) {
        if (!request.latestToolResults().isEmpty()) {
            return say(describe(JsonMapper.shared()
                    .readTree(request.latestToolResults().get(0).content())));
        }
        String question = request.lastUserText().toLowerCase(Locale.ROOT);
        Matcher order = ORDER.matcher(question);
        if (question.matches("(?s).*\\bhang\\b.*")) {
            return Reply.hang();
        }
        if (question.contains("before")) {
            List<String> asked = request.userTexts();
            return say(asked.size() < 2 ? "I remember nothing." : "You asked: " + asked.get(asked.size() - 2));
        }
        if (question.contains("refund")) {
            return refund(request, REFUND.matcher(question));
        }
        if (order.find()) {
            String tool = question.contains("express")
                    ? "upgradeToExpress"
                    : question.contains("warehouse") ? "askWarehouse" : "lookupOrder";
            return Reply.toolCall(tool, Map.of("id", order.group()));
        }
        return say("Try \"Where is order 42?\", \"Ask the warehouse about order 42\" or \"Please hang\".");
    }

    private static Reply refund(ReceivedRequest request, Matcher refund) {
        if (!request.toolNames().contains("refund")) {
            return say("Sign in to ask for a refund.");
        }
        return refund.find()
                ? Reply.toolCall("refund", new OrderTools.Refund(refund.group(2), new BigDecimal(refund.group(1))))
                : say("Try \"Refund 9.90 of order 42\".");
    }

    private static String describe(JsonNode result) {
        if (result.has("error")) {
            return "That did not work: " + result.get("error").asString();
        }
        if (result.has("amount")) {
            return String.format(
                    Locale.ROOT,
                    "%.2f of order %s is on its way back to you.",
                    result.get("amount").asDecimal(),
                    result.get("id").asString());
        }
        return "Order %s (%s) is %s."
                .formatted(
                        result.get("id").asString(),
                        result.get("item").asString(),
                        result.get("status").asString());
    }

    private static Reply say(String text) {
        return Reply.text(("[Scripted demo model] " + text).split("(?<= )")).drip(Duration.ofMillis(25));
    }
}
