package dev.chai.tool;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import com.fasterxml.jackson.annotation.JsonTypeName;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import com.networknt.schema.InputFormat;
import com.networknt.schema.SchemaRegistry;
import com.networknt.schema.SpecificationVersion;
import dev.chai.Wire;
import dev.chai.agent.RunRequest;
import dev.chai.test.Reply;
import dev.chai.tool.internal.schema.JsonType;
import jakarta.validation.constraints.Min;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import tools.jackson.core.JsonParser;
import tools.jackson.databind.DeserializationContext;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.ValueDeserializer;
import tools.jackson.databind.annotation.JsonDeserialize;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.module.SimpleModule;

/** Sealed types as arguments, typed answers and results. JSON here has single quotes for double ones. */
class SealedTest extends ResultsFixture {

    enum Speed {
        SLOW,
        FAST
    }

    sealed interface Payment {}

    record Card(String amount) implements Payment {}

    @JsonTypeName("none")
    record Free() implements Payment {}

    sealed interface Bank extends Payment {}

    record Transfer(@Min(1) int amount, @Nullable Speed speed) implements Bank {}

    record Basket(List<Payment> parts, Optional<Payment> tip, Card backup) {}

    @JsonTypeInfo(use = JsonTypeInfo.Id.NAME, property = "kind")
    @JsonSubTypes({
        @JsonSubTypes.Type(value = Yes.class, name = "yes"),
        @JsonSubTypes.Type(value = No.class, name = "no")
    })
    sealed interface Vote {}

    record Yes(int weight) implements Vote {}

    record No(String reason) implements Vote {}

    sealed interface Expression {}

    record Value(int value) implements Expression {}

    record Sum(Expression left, Expression right) implements Expression {}

    sealed interface Outcome<T> {}

    record Found<T>(T value) implements Outcome<T> {}

    record Failed<T>(String type) implements Outcome<T> {}

    record Lookup(Outcome<Long> outcome) {}

    final List<Object> got = new CopyOnWriteArrayList<>();

    class Shop {
        @ChaiTool
        Basket get(Basket basket, Vote vote) {
            got.addAll(List.of(basket, vote));
            return basket;
        }
    }

    @ParameterizedTest
    @EnumSource
    void eachArgumentIsConvertedByItsOwnSubtype(Wire wire) {
        String result = call(rig.agent(wire).tools(new Shop()), json("""
                {'basket':{'backup':{'amount':'1'},'tip':{'type':'none'},'parts':[
                  {'amount':5,'type':'Card'},{'type':'transfer','amount':'5','speed':''}]},
                 'vote':{'kind':'YES','weight':'2'}}"""));

        assertThat(got)
                .as(result)
                .containsExactly(
                        new Basket(
                                List.of(new Card("5"), new Transfer(5, null)), Optional.of(new Free()), new Card("1")),
                        new Yes(2));
        assertThat(result).contains("Transfer", "none");
    }

    @ParameterizedTest
    @EnumSource
    void aTypedAnswerMayBeSealedAndTheProviderEnforcesItsSchema(Wire wire) {
        Map.of(
                        Payment.class,
                                Map.entry("{'type':'Transfer','amount':5,'speed':'FAST'}", new Transfer(5, Speed.FAST)),
                        Vote.class, Map.entry("{'kind':'no','reason':'late'}", new No("late")))
                .forEach((type, answer) -> {
                    String text = json("{'value':" + answer.getKey() + "}");
                    assertThat(answer(wire, type, text)).isEqualTo(answer.getValue());

                    JsonNode body =
                            rig.fake.awaitRequest(rig.fake.requestCount() - 1).json();
                    JsonNode schema = body.findValue(wire == Wire.GEMINI ? "responseJsonSchema" : "schema");
                    assertThat(schema.get("type").asString()).isEqualTo("object");
                    assertThat(schema.toString()).doesNotContain("oneOf", "allOf", "const");
                    assertThat(follows(schema, text)).isTrue();
                    assertThat(follows(schema, json("{'value':{'amount':5}}"))).isFalse();
                    assertThat(schema.at("/properties/value/anyOf"))
                            .hasSizeGreaterThan(1)
                            .allSatisfy(option -> assertThat(
                                            option.get("properties").propertyNames())
                                    .first()
                                    .isIn("type", "kind"));
                    if (wire.name().startsWith("OPENAI")) {
                        assertThat(body.findValue("strict").asBoolean()).isTrue();
                    }
                });
    }

    @ParameterizedTest
    @EnumSource
    void itMayBeRecursiveOrGenericOrHaveAFieldNamedType(Wire wire) {
        String one = "{'type':'Value','value':'1'}";
        String sum = "{'type':'Sum','left':%s,'right':" + one + "}";

        assertThat(answer(wire, Expression.class, json("{'value':" + sum.formatted(sum.formatted(one)) + "}")))
                .isEqualTo(new Sum(new Sum(new Value(1), new Value(1)), new Value(1)));
        assertThat(answer(wire, Lookup.class, json("{'outcome':{'_type':'Found','value':1}}")))
                .isEqualTo(new Lookup(new Found<>(1L)));
        assertThat(answer(wire, Lookup.class, json("{'outcome':{'_type':'Failed','type':'x'}}")))
                .isEqualTo(new Lookup(new Failed<>("x")));
    }

    @Test
    void aSubtypeIsNeverGuessedAndItsConstraintsHold() {
        String arguments = json("{'basket':{'backup':{'amount':'1'},'parts':[%s]},'vote':{'kind':'yes','weight':1}}");

        assertThat(call(rig.agent().tools(new Shop()), arguments.formatted(json("{'amount':5}"))))
                .contains("basket.parts[0].type: expected one of");
        assertThat(call(rig.agent().tools(new Shop()), arguments.formatted(json("{'type':'Transfer','amount':0}"))))
                .contains("basket.parts[0].amount: must be greater than or equal to 1");
        assertThat(got).isEmpty();
    }

    @JsonTypeInfo(use = JsonTypeInfo.Id.NONE)
    interface Unnamed {}

    @Test
    void aResultNamesItsSubtypeAsAnArgumentWould() {
        assertThat(seen(List.of(new Card("5"), new Free(), new Yes(1), new Failed<>("x"))))
                .isEqualTo(json("[{'type':'Card','amount':'5'},{'type':'none'},{'kind':'yes','weight':1},"
                        + "{'_type':'Failed','type':'x'}]"));
        assertThat(seen(new Yes(1))).isEqualTo(json("{'kind':'yes','weight':1}"));
        assertThat(seen(new Vote[] {new No("a"), new Yes(1)}))
                .isEqualTo(json("[{'kind':'no','reason':'a'},{'kind':'yes','weight':1}]"));
        assertThat(seen(new Basket(List.of(new Free()), Optional.of(new Card("1")), new Card("2"))))
                .contains(json("[{'type':'none'}]"), json("'tip':{'type':'Card','amount':'1'}"));
        assertThat(seen(JsonMapper.builder().addMixIn(Payment.class, Unnamed.class), new Card("5")))
                .isEqualTo(json("{'amount':'5'}"));
        assertThat(seen(
                        JsonMapper.builder().addModule(new SimpleModule().addSerializer(Card.class, new Mask())),
                        new Card(NUMBER)))
                .isEqualTo(json("'****'"));
    }

    record Receipt(@JsonUnwrapped(prefix = "card_") Card card, int number) {}

    @Test
    void anUnwrappedSubtypeIsWrittenWithItsPrefix() {
        assertThat(seen(new Receipt(new Card("5"), 1))).contains(json("'card_amount':'5','number':1"));
    }

    sealed interface Id {
        @JsonCreator
        static Id parse(String text) {
            return new Name(text);
        }
    }

    record Name(String text) implements Id {}

    static class AsCard extends ValueDeserializer<Payment> {
        @Override
        public Payment deserialize(JsonParser parser, DeserializationContext context) {
            return new Card(parser.getString());
        }
    }

    record OwnWays(
            Id id, @JsonDeserialize(using = AsCard.class) Payment payment) {}

    @Test
    void theApplicationsOwnWayToReadOneComesFirst() {
        assertThat(JsonType.of(OwnWays.class).read(json("{'id':'a','payment':'5'}")))
                .isEqualTo(new OwnWays(new Name("a"), new Card("5")));
    }

    sealed interface Twins {
        record Card(int number) implements Twins {}

        interface Other {
            record Card(int code) implements Twins {}
        }
    }

    sealed interface WithEnum {
        record Some(int number) implements WithEnum {}

        enum Nothing implements WithEnum {
            NOTHING
        }
    }

    sealed interface Open {
        record Known(int number) implements Open {}

        non-sealed interface Unknown extends Open {}
    }

    record Misplaced(
            @JsonTypeInfo(use = JsonTypeInfo.Id.NAME) List<Payment> payments) {}

    @Test
    void aSubtypeThatTheModelCouldNotChooseIsAMistake() {
        Map.of(
                        Twins.class, "two subtypes are named \"Card\"",
                        WithEnum.class, "Nothing is no record",
                        Open.class, "Unknown is no record",
                        Misplaced.class, "@JsonTypeInfo belongs on the sealed type")
                .forEach((type, complaint) -> assertThatIllegalArgumentException()
                        .isThrownBy(() -> JsonType.of(type))
                        .withMessageContaining(complaint));
    }

    private Object answer(Wire wire, Class<?> type, String text) {
        rig.fake.script(Reply.text(text));
        return rig.agent(wire).build().generate(RunRequest.of("Go"), type).output();
    }

    private static boolean follows(JsonNode schema, String json) {
        return SchemaRegistry.withDefaultDialect(SpecificationVersion.DRAFT_2020_12)
                .getSchema(schema.toString())
                .validate(json, InputFormat.JSON)
                .isEmpty();
    }

    private static String json(String singleQuoted) {
        return singleQuoted.replace('\'', '"');
    }
}
