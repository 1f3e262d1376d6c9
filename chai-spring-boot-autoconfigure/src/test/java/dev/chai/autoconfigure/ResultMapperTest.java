package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.module.SimpleModule;
import dev.chai.agent.Agent;
import dev.chai.tool.ChaiTool;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.boot.autoconfigure.AutoConfigurationPackages;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.jackson.JacksonComponent;
import org.springframework.boot.jackson.JacksonMixin;
import org.springframework.boot.jackson.autoconfigure.JacksonAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.annotation.Bean;
import tools.jackson.core.JsonGenerator;
import tools.jackson.databind.SerializationContext;
import tools.jackson.databind.ValueSerializer;
import tools.jackson.databind.json.JsonMapper;

class ResultMapperTest extends ContextTest {

    record Pan(String digits) {}

    record Card(String holderName, Pan number, String pin) {}

    static class Cards {
        @ChaiTool(description = "A card")
        Card card() {
            return new Card("Ann", new Pan("4111111111111111"), "1234");
        }

        @ChaiTool(description = "The same, of no declared type")
        Object any() {
            return card();
        }

        @ChaiTool(description = "Text")
        String text() {
            return "plain";
        }

        @ChaiTool(description = "A number")
        int count() {
            return 3;
        }
    }

    @JacksonComponent
    static class PanMask extends ValueSerializer<Pan> {
        @Override
        public void serialize(Pan pan, JsonGenerator json, SerializationContext context) {
            json.writeString("****");
        }
    }

    @JacksonMixin(Card.class)
    @JsonIgnoreProperties("pin")
    abstract static class WithoutPin {}

    static class ForChai {
        @Bean(defaultCandidate = false)
        JsonMapper chaiJsonMapper() {
            return JsonMapper.builder()
                    .addMixIn(Card.class, WithoutPin.class)
                    .addModule(new tools.jackson.databind.module.SimpleModule().addSerializer(Pan.class, new PanMask()))
                    .build();
        }
    }

    private static final String MASKED = "{\"holderName\":\"Ann\",\"number\":\"****\"}";

    private ApplicationContextRunner shop(String tools) {
        return app("chai.agent: {model: 'fake:m', tools: '" + tools + "'}").withBean(Cards.class);
    }

    private ApplicationContextRunner bootShop(String tools) {
        return shop(tools).withConfiguration(AutoConfigurations.of(JacksonAutoConfiguration.class));
    }

    @Test
    void bootsComponentsMixInsAndPropertiesHold() {
        bootShop("card")
                .withInitializer(context -> AutoConfigurationPackages.register(
                        (BeanDefinitionRegistry) context.getBeanFactory(), Card.class.getPackageName()))
                .withBean(PanMask.class)
                .withPropertyValues(
                        "spring.jackson.property-naming-strategy=SNAKE_CASE",
                        "spring.jackson.serialization.indent-output=true")
                .run(context -> {
                    Agent inCode = context.getBean(Agent.Builder.class)
                            .tools(new Cards())
                            .build();
                    for (Agent agent : List.of(context.getBean(Agent.class), inCode)) {
                        assertThat(call(agent, "card", "{}")).isEqualTo(MASKED.replace("holderName", "holder_name"));
                    }
                });
    }

    private static ApplicationContextRunner withTwoMappers(ApplicationContextRunner app) {
        return app.withBean("web", JsonMapper.class, JsonMapper::new)
                .withBean("audit", JsonMapper.class, JsonMapper::new);
    }

    @Test
    void severalMappersNeedOneToBeChosen() {
        withTwoMappers(bootShop("card"))
                .run(context -> assertReport(context).contains("Cards.card", "[web, audit]", "@Primary"));
        withTwoMappers(bootShop("card"))
                .withBean("main", JsonMapper.class, new ForChai()::chaiJsonMapper, bean -> bean.setPrimary(true))
                .run(context -> assertThat(call(context.getBean(Agent.class), "card", "{}"))
                        .isEqualTo(MASKED));
    }

    @Test
    void masksThatMayBeInJackson2StopStartUp() {
        bootShop("card")
                .withBean("legacy", ObjectMapper.class, ObjectMapper::new)
                .run(context -> assertReport(context).contains("Jackson 2 beans [legacy]", "chaiJsonMapper"));
        bootShop("card")
                .withBean("masks", SimpleModule.class, SimpleModule::new)
                .run(context -> assertReport(context).contains("Jackson 2 beans [masks]"));
    }

    @Test
    void soDoesAModuleThatNoMapperTakes() {
        shop("card")
                .withBean("masks", tools.jackson.databind.module.SimpleModule.class)
                .run(context -> assertReport(context).contains("[masks]", "chaiJsonMapper"));
    }

    @Test
    void aMapperForChaiSettlesItAndLeavesBootsInPlace() {
        bootShop("card")
                .withBean(ObjectMapper.class, ObjectMapper::new)
                .withUserConfiguration(ForChai.class)
                .run(context -> {
                    assertThat(call(context.getBean(Agent.class), "card", "{}")).isEqualTo(MASKED);
                    assertThat(context).hasBean("jacksonJsonMapper");
                });
    }

    @Test
    void plainResultsNeedNoMapperAndUndeclaredOnesFailTheCall() {
        withTwoMappers(bootShop("any, text, count")).run(context -> {
            Agent agent = context.getBean(Agent.class);

            assertThat(call(agent, "text", "{}")).isEqualTo("plain");
            assertThat(call(agent, "count", "{}")).isEqualTo("3");
            assertThat(call(agent, "any", "{}")).contains("could not be read").doesNotContain("4111");
        });
    }
}
