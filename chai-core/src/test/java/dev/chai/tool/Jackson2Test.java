package dev.chai.tool;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.annotation.JacksonAnnotationsInside;
import com.fasterxml.jackson.annotation.JsonAnyGetter;
import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonValue;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.JsonSerializable;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import com.fasterxml.jackson.databind.SerializerProvider;
import com.fasterxml.jackson.databind.annotation.JsonDeserialize;
import com.fasterxml.jackson.databind.annotation.JsonNaming;
import com.fasterxml.jackson.databind.annotation.JsonSerialize;
import com.fasterxml.jackson.databind.deser.std.StringDeserializer;
import com.fasterxml.jackson.databind.jsontype.TypeSerializer;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.ser.std.NullSerializer;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import reactor.core.publisher.Mono;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.module.SimpleModule;

/** What an application says only to Jackson 2 is refused, never ignored. */
class Jackson2Test extends ResultsFixture {

    record OnComponent(
            @JsonSerialize(using = NullSerializer.class) String number) {}

    static class OnField {
        @JsonSerialize(using = NullSerializer.class)
        private final String number = NUMBER;

        public String getNumber() {
            return number;
        }
    }

    interface OnGetter {
        @JsonSerialize(using = NullSerializer.class)
        String getNumber();
    }

    static class Implementing implements OnGetter {
        @Override
        public String getNumber() {
            return NUMBER;
        }
    }

    @JsonSerialize(using = NullSerializer.class)
    interface OnType {}

    record Inheriting(String number) implements OnType {}

    @Retention(RetentionPolicy.RUNTIME)
    @JacksonAnnotationsInside
    @JsonSerialize(using = NullSerializer.class)
    @interface Sensitive {}

    record InBundle(@Sensitive String number) {}

    record OwnAccessor(@Sensitive String number) {
        @Override
        public String number() {
            return number;
        }
    }

    record AsValue(@JsonValue @Sensitive String number) {}

    static class OnAnyGetter {
        @JsonAnyGetter
        @JsonSerialize(contentUsing = NullSerializer.class)
        Map<String, String> all() {
            return Map.of("number", NUMBER);
        }
    }

    static class ReadOnly {
        @JsonProperty
        @Sensitive
        public String getNumber() {
            return NUMBER;
        }

        @JsonIgnore
        public void setNumber(String number) {}
    }

    @JsonSerialize(contentUsing = NullSerializer.class)
    static class Numbers extends ArrayList<String> {}

    @JsonSerialize(keyUsing = NullSerializer.class)
    record Key(String number) {}

    @Sensitive
    enum Level {
        HIGH
    }

    static Stream<Object> masked() {
        return Stream.of(
                new OnComponent(NUMBER),
                new OnField(),
                new OnField() {},
                new Implementing(),
                new Inheriting(NUMBER),
                new InBundle(NUMBER),
                new OwnAccessor(NUMBER),
                new AsValue(NUMBER),
                new OnAnyGetter(),
                new ReadOnly(),
                new Numbers(),
                Map.of(new Key(NUMBER), 1),
                Level.HIGH);
    }

    @ParameterizedTest
    @MethodSource("masked")
    void anAnnotationFailsTheCallAtAnyDepth(Object value) {
        assertRefused(Map.of("found", List.of(Optional.of(value))))
                .contains(
                        "Jackson2Test$",
                        "Jackson 2's @JsonSerialize",
                        "tools.jackson.databind.annotation.JsonSerialize");
    }

    record Plain(String number) {}

    @JsonNaming(PropertyNamingStrategies.SnakeCaseStrategy.class)
    record Snake(String orderId) {}

    static class Own extends JsonSerializable.Base {
        public String number = NUMBER;

        @Override
        public void serialize(JsonGenerator json, SerializerProvider provider) {}

        @Override
        public void serializeWithType(JsonGenerator json, SerializerProvider provider, TypeSerializer types) {}
    }

    @Test
    void soDoOtherWaysOfTellingJackson2() {
        assertRefused(new Own()).contains("JsonSerializable", "JacksonSerializable");
        assertRefused(new Snake("1")).contains("@JsonNaming");
        assertRefused(JsonMapper.builder().addMixIn(Plain.class, OnType.class), new Plain(NUMBER))
                .contains("Plain has Jackson 2's @JsonSerialize");
    }

    record Migrated(
            @Sensitive @tools.jackson.databind.annotation.JsonSerialize(using = Mask.class)
            String number) {}

    interface MixIn {
        @tools.jackson.databind.annotation.JsonSerialize(using = Mask.class)
        String getNumber();
    }

    record Left(String id, @JsonIgnore @Sensitive String number) {}

    @JsonSerialize(as = Generated.class)
    @JsonDeserialize(as = Generated.class)
    record Generated(String id) {}

    record ForReading(
            @JsonDeserialize(using = StringDeserializer.class)
            String id) {}

    @Test
    void anAnnotationThatIsReplacedOrHasNoEffectIsAccepted() {
        assertThat(seen(new Migrated(NUMBER))).isEqualTo("{\"number\":\"****\"}");
        assertThat(seen(JsonMapper.builder().addMixIn(OnField.class, MixIn.class), new OnField()))
                .isEqualTo("{\"number\":\"****\"}");
        var module = new SimpleModule().addSerializer(OnType.class, new Mask()).addSerializer(Own.class, new Mask());
        assertThat(seen(JsonMapper.builder().addModule(module), List.of(new Inheriting(NUMBER), new Own())))
                .isEqualTo("[\"****\",\"****\"]");
        assertThat(seen(List.of(new Left("1", NUMBER), new Generated("2"), new ForReading("3"))))
                .isEqualTo("[{\"id\":\"1\"},{\"id\":\"2\"},{\"id\":\"3\"}]");
    }

    record Holder(JsonNode node) {}

    @Test
    void aTreeKeepsItsData() {
        JsonNodeFactory nodes = JsonNodeFactory.instance;
        ObjectNode tree =
                nodes.objectNode().put("text", "é\"").put("exact", new BigDecimal("0.12345678901234567890123"));
        tree.putArray("list").add(1).addNull().addObject().put("ok", true);
        String json = "{\"text\":\"é\\\"\",\"exact\":0.12345678901234567890123,\"list\":[1,null,{\"ok\":true}]}";

        assertThat(seen(tree)).isEqualTo(json);
        assertThat(seen(List.of(new Holder(tree), nodes.textNode("a"), nodes.missingNode())))
                .isEqualTo("[{\"node\":" + json + "},\"a\",null]");
        assertRefused(tree.putPOJO("card", new Plain(NUMBER))).contains("holds a Java object");
    }

    /** A subclass declares the result's type. */
    abstract static class Returns<T> {
        @ChaiTool(description = "Gets it")
        T get() {
            return null;
        }
    }

    record Order(List<Order> parts, Map<String, Optional<OnComponent[]>> cards) {}

    sealed interface Payment {}

    record ByCard(OnComponent card) implements Payment {}

    record Boxed(@JsonValue OnComponent card) {}

    static Stream<Object> declared() {
        return Stream.of(
                new Returns<OnComponent>() {},
                new Returns<Mono<List<Order>>>() {},
                new Returns<CompletableFuture<Optional<Payment>>>() {},
                new Returns<Map<OnComponent, String>>() {},
                new Returns<Boxed>() {});
    }

    @ParameterizedTest
    @MethodSource("declared")
    void aDeclaredResultIsRefusedWhenTheAgentIsBuilt(Object tools) {
        assertThatThrownBy(() -> rig.agent().tools(tools).build())
                .hasMessageContainingAll(".get: ", "OnComponent.number", "tools.jackson.databind.annotation");
    }

    record Covered(
            @JsonIgnore OnComponent left,

            @tools.jackson.databind.annotation.JsonSerialize(using = Mask.class)
            OnComponent masked,

            JsonNode tree) {}

    interface Growing<T> {
        Growing<List<T>> getNext();
    }

    @Test
    void aDeclaredResultThatNeverReachesTheAnnotationIsAccepted() {
        JsonMapper mapper = JsonMapper.builder()
                .addModule(new SimpleModule().addSerializer(Payment.class, new Mask()))
                .build();
        for (Object tools : List.of(
                new Returns<Covered>() {}, new Returns<List<Payment>>() {}, new Returns<Growing<String>>() {})) {
            assertThat(call(rig.agent().jsonMapper(mapper).tools(tools), "{}")).contains("no value");
        }
    }

    abstract static class Takes<T> {
        @ChaiTool(description = "Takes it")
        String get(T value) {
            return "taken";
        }
    }

    @JsonDeserialize(using = StringDeserializer.class)
    record Sku(String code) {}

    @JsonDeserialize(using = StringDeserializer.class)
    enum Size {
        S
    }

    @JsonDeserialize(keyUsing = com.fasterxml.jackson.databind.deser.std.StdKeyDeserializer.class)
    record Code(String code) {}

    static class BySetter {
        @JsonDeserialize(using = StringDeserializer.class)
        public void setId(String id) {}
    }

    static class OnParameter {
        @ChaiTool(description = "Takes it")
        void get(@JsonDeserialize(using = StringDeserializer.class) String id) {}
    }

    @Test
    void anArgumentOrAnswerThatCountsOnJackson2IsRefused() {
        Map.of(
                        new Takes<List<ForReading>>() {}, "ForReading.id has Jackson 2's @JsonDeserialize",
                        new Takes<Optional<Sku>>() {}, "Sku has Jackson 2's @JsonDeserialize",
                        new Takes<Size>() {}, "Size has Jackson 2's @JsonDeserialize",
                        new Takes<Map<Code, String>>() {}, "Code has Jackson 2's @JsonDeserialize",
                        new Takes<BySetter>() {}, "BySetter.setId has Jackson 2's @JsonDeserialize",
                        new Takes<Snake>() {}, "Snake has Jackson 2's @JsonNaming",
                        new Takes<JsonNode>() {}, "Import it from tools.jackson.databind",
                        new OnParameter(), "do not apply to a parameter")
                .forEach((tools, complaint) -> assertThatThrownBy(
                                () -> rig.agent().tools(tools).build())
                        .hasMessageContainingAll(".get: ", complaint));
        assertThatThrownBy(() -> rig.agent().build().generate("Go", Sku.class))
                .hasMessageContaining("tools.jackson.databind.annotation.JsonDeserialize");
        assertThat(rig.fake.requestCount()).isZero();

        assertThat(call(rig.agent().tools(new Takes<OnComponent>() {}), "{\"value\":{\"number\":\"1\"}}"))
                .isEqualTo("taken");
    }
}
