package dev.chai.tool;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.annotation.JsonFilter;
import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import com.fasterxml.jackson.annotation.JsonView;
import java.time.ZonedDateTime;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import reactor.core.publisher.Flux;
import tools.jackson.core.json.JsonWriteFeature;
import tools.jackson.databind.AnnotationIntrospector;
import tools.jackson.databind.BeanDescription;
import tools.jackson.databind.PropertyNamingStrategies;
import tools.jackson.databind.SerializationConfig;
import tools.jackson.databind.SerializationFeature;
import tools.jackson.databind.ValueSerializer;
import tools.jackson.databind.cfg.EnumFeature;
import tools.jackson.databind.cfg.MapperConfig;
import tools.jackson.databind.introspect.Annotated;
import tools.jackson.databind.introspect.JacksonAnnotationIntrospector;
import tools.jackson.databind.introspect.NopAnnotationIntrospector;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.module.SimpleModule;
import tools.jackson.databind.ser.BeanPropertyWriter;
import tools.jackson.databind.ser.ValueSerializerModifier;
import tools.jackson.databind.ser.std.DelegatingSerializer;
import tools.jackson.databind.ser.std.SimpleBeanPropertyFilter;
import tools.jackson.databind.ser.std.SimpleFilterProvider;

/** Results are written by the application's mapper, and arguments are not read by it. */
class ApplicationMapperTest extends ResultsFixture {

    /** Its number has another name for the model, which must not get it past a mask that goes by name. */
    record Card(String holderName, @ChaiParam(name = "card") String number) {}

    static final Card CARD = new Card("Ann", NUMBER);
    static final String WITHOUT_NUMBER = "{\"holderName\":\"Ann\"}";
    static final String MASKED = "{\"holderName\":\"Ann\",\"card\":\"****\"}";

    static JsonMapper.Builder with(ValueSerializerModifier modifier) {
        return JsonMapper.builder().addModule(new SimpleModule().setSerializerModifier(modifier));
    }

    @Test
    void aModulesSerializerHoldsAtAnyDepth() {
        var mapper = JsonMapper.builder().addModule(new SimpleModule().addSerializer(Card.class, new Mask()));

        assertThat(seen(mapper, Map.of("cards", List.of(CARD)))).isEqualTo("{\"cards\":[\"****\"]}");
    }

    @Test
    void aModuleMasksAPropertyByItsJavaName() {
        var mapper = with(new ValueSerializerModifier() {
            @Override
            public List<BeanPropertyWriter> changeProperties(
                    SerializationConfig config, BeanDescription.Supplier bean, List<BeanPropertyWriter> all) {
                all.stream()
                        .filter(one -> one.getName().equals("number"))
                        .forEach(one -> one.assignSerializer(new Mask()));
                return all;
            }
        });

        assertThat(seen(mapper, CARD)).isEqualTo(MASKED);
    }

    @Test
    void anIntrospectorHolds() {
        var masking = new NopAnnotationIntrospector() {
            @Override
            public Object findSerializer(MapperConfig<?> config, Annotated member) {
                return member.getName().equals("number") ? new Mask() : null;
            }
        };
        var mapper = JsonMapper.builder()
                .annotationIntrospector(AnnotationIntrospector.pair(masking, new JacksonAnnotationIntrospector()));

        assertThat(seen(mapper, CARD)).isEqualTo(MASKED);
    }

    interface IgnoresAccessor {
        @JsonIgnore
        String number();
    }

    @JsonIgnoreProperties("number")
    interface IgnoresName {}

    @JsonIgnoreProperties("card")
    interface IgnoresModelsName {}

    @JsonFilter("cards")
    interface Filtered {}

    interface Public {}

    interface Internal {}

    interface Viewed {
        @JsonView(Public.class)
        String holderName();

        @JsonView(Internal.class)
        String number();
    }

    record Wallet(@JsonIgnoreProperties("number") Card card) {}

    @Test
    void mixInsFiltersAndTheDefaultViewHold() {
        for (Class<?> mixIn :
                List.of(IgnoresAccessor.class, IgnoresName.class, IgnoresModelsName.class, Filtered.class)) {
            var mapper = JsonMapper.builder()
                    .addMixIn(Card.class, mixIn)
                    .filterProvider(new SimpleFilterProvider()
                            .addFilter("cards", SimpleBeanPropertyFilter.serializeAllExcept("number")));
            assertThat(seen(mapper, CARD)).as(mixIn.getName()).isEqualTo(WITHOUT_NUMBER);
        }
        var viewing = JsonMapper.builder().addMixIn(Card.class, Viewed.class).defaultSerializationView(Public.class);
        assertThat(seen(viewing, CARD)).isEqualTo(WITHOUT_NUMBER);
        assertThat(seen(new Wallet(CARD))).isEqualTo("{\"card\":" + WITHOUT_NUMBER + "}");
        assertRefused(JsonMapper.builder().addMixIn(Card.class, Filtered.class), CARD)
                .contains("cards");
    }

    static class Secret {
        private final String number = NUMBER;

        public String getNumber() {
            return number;
        }
    }

    interface HidesAll {
        @JsonIgnore
        String getNumber();
    }

    @Test
    void aValueThatTheApplicationEmptiesIsNoMistake() {
        assertThat(seen(JsonMapper.builder().addMixIn(Secret.class, HidesAll.class), new Secret()))
                .isEqualTo("{}");
        assertThat(seen(JsonMapper.builder().addMixIn(Secret.class, IgnoresName.class), new Secret()))
                .isEqualTo("{}");
    }

    record CardNumber(String digits) implements CharSequence {
        @Override
        public int length() {
            return digits.length();
        }

        @Override
        public char charAt(int index) {
            return digits.charAt(index);
        }

        @Override
        public CharSequence subSequence(int start, int end) {
            return digits.subSequence(start, end);
        }

        @Override
        public String toString() {
            return digits;
        }
    }

    @Test
    void textOfTheApplicationsOwnClassIsMaskedToo() {
        var mapper = JsonMapper.builder().addModule(new SimpleModule().addSerializer(CardNumber.class, new Mask()));

        assertThat(seen(mapper, new CardNumber(NUMBER))).isEqualTo("\"****\"");
        assertThat(seen(new CardNumber("12"))).isEqualTo("12");
    }

    enum Status {
        IN_TRANSIT;

        @Override
        public String toString() {
            return "On its way";
        }
    }

    interface Renames {
        @JsonProperty("pan")
        String number();
    }

    record Both(
            @ChaiParam(name = "model") @JsonProperty("web") int value) {}

    record Flat(@JsonUnwrapped(prefix = "own_") Card card) {}

    @Test
    void namesCanBePassedBackUnlessTheMapperSaysOtherwise() {
        Card card = new Card("Ann", "1");
        assertThat(seen(JsonMapper.builder(), Map.of(Status.IN_TRANSIT, Status.IN_TRANSIT)))
                .isEqualTo("{\"IN_TRANSIT\":\"IN_TRANSIT\"}");
        assertThat(seen(JsonMapper.builder(), ZonedDateTime.parse("2030-01-02T03:04:05+01:00[Europe/Paris]")))
                .isEqualTo("\"2030-01-02T03:04:05+01:00[Europe/Paris]\"");
        assertThat(seen(JsonMapper.builder(), new Both(1))).isEqualTo("{\"model\":1}");
        assertThat(seen(JsonMapper.builder(), new Flat(card)))
                .isEqualTo("{\"own_holderName\":\"Ann\",\"own_card\":\"1\"}");

        assertThat(seen(JsonMapper.builder().enable(EnumFeature.WRITE_ENUMS_USING_TO_STRING), Status.IN_TRANSIT))
                .isEqualTo("\"On its way\"");
        assertThat(seen(JsonMapper.builder().addMixIn(Card.class, Renames.class), card))
                .isEqualTo("{\"holderName\":\"Ann\",\"pan\":\"1\"}");
    }

    static class Echo {
        @ChaiTool(description = "Returns it")
        Card get(Card card) {
            return card;
        }
    }

    @Test
    void aNamingStrategyAppliesToResultsAndNotToArguments() {
        JsonMapper snakes = JsonMapper.builder()
                .propertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE)
                .build();
        var agent = rig.agent().jsonMapper(snakes).tools(new Echo());

        assertThat(call(agent, "{\"card\":{\"holderName\":\"Ann\",\"card\":\"1\"}}"))
                .isEqualTo("{\"holder_name\":\"Ann\",\"card\":\"1\"}");
        assertThat(call(agent, "{\"card\":{\"holder_name\":\"Ann\",\"card\":\"1\"}}"))
                .contains("Invalid input");
    }

    @Test
    void layoutCostsNoTokens() {
        var mapper = JsonMapper.builder()
                .enable(SerializationFeature.INDENT_OUTPUT)
                .enable(JsonWriteFeature.ESCAPE_NON_ASCII);

        assertThat(seen(mapper, Map.of("a", List.of("é")))).isEqualTo("{\"a\":[\"é\"]}");
    }

    static class Wrapping extends DelegatingSerializer {
        Wrapping(ValueSerializer<?> inner) {
            super(inner);
        }

        @Override
        protected ValueSerializer<Object> newDelegatingInstance(ValueSerializer<?> inner) {
            return new Wrapping(inner);
        }
    }

    @Test
    void chaisRefusalsHoldUnderAModuleThatWrapsEverySerializer() {
        var mapper = with(new ValueSerializerModifier() {
            @Override
            public ValueSerializer<?> modifySerializer(
                    SerializationConfig config, BeanDescription.Supplier bean, ValueSerializer<?> serializer) {
                return new Wrapping(serializer);
            }
        });

        assertRefused(mapper, List.of(new ToolResultsTest.Hidden())).contains("add getters");
        assertRefused(mapper, List.of(Flux.just(1))).contains("flux.collectList()");
        assertRefused(mapper, new Jackson2Test.OnComponent(NUMBER)).contains("Jackson 2's @JsonSerialize");
    }

    static class AsInAController {
        @JsonView(Public.class)
        @ChaiTool(description = "Gets it")
        Card get() {
            return CARD;
        }
    }

    @Test
    void aViewOnTheMethodIsRefused() {
        assertThatThrownBy(() -> Tools.from(new AsInAController()))
                .hasMessageContainingAll("AsInAController.get", "@JsonView", "return a record");
    }

    @Test
    void agentsShareOneCopyOfTheMapper() {
        AtomicInteger copies = new AtomicInteger(-1);
        JsonMapper mapper = JsonMapper.builder()
                .addModule(new SimpleModule() {
                    @Override
                    public void setupModule(SetupContext context) {
                        copies.incrementAndGet();
                    }
                })
                .build();
        var builder = rig.agent().jsonMapper(mapper).tools(new Echo());

        assertThat(Flux.range(0, 300).map(i -> builder.build()).collectList().block())
                .hasSize(300);
        assertThat(copies).hasValue(1);
    }
}
