package dev.chai.tool;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.annotation.JsonFormat;
import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonProperty;
import dev.chai.agent.RunRequest;
import dev.chai.test.Reply;
import dev.chai.tool.internal.schema.JsonType;
import dev.chai.tool.jackson3.Parcel;
import jakarta.validation.constraints.Min;
import java.time.LocalDate;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import lombok.AllArgsConstructor;
import lombok.Builder;
import lombok.Data;
import lombok.EqualsAndHashCode;
import lombok.NoArgsConstructor;
import lombok.NonNull;
import lombok.Singular;
import lombok.Value;
import lombok.experimental.SuperBuilder;
import lombok.extern.jackson.Jacksonized;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import tools.jackson.databind.PropertyNamingStrategies;
import tools.jackson.databind.annotation.JsonNaming;
import tools.jackson.databind.json.JsonMapper;

/** Classes as Lombok really compiles them. JSON here has single quotes for double ones. */
class LombokTest extends ResultsFixture {

    @Data
    @Builder
    static class Line {
        @NonNull
        private String sku;

        @Min(1)
        private int quantity;
    }

    @Data
    @Builder
    @JsonNaming(PropertyNamingStrategies.SnakeCaseStrategy.class)
    static class Order {
        @ChaiParam(name = "ref", description = "Order number")
        private String id;

        @ChaiParam(required = false)
        @Builder.Default
        private int pageSize = 10;

        @Singular
        private List<Line> lines;

        @Singular
        private Map<String, Integer> counts;

        @JsonFormat(pattern = "dd/MM/yyyy")
        private @Nullable LocalDate due;

        private Optional<String> note;

        @JsonIgnore
        private boolean admin;

        @JsonProperty(access = JsonProperty.Access.READ_ONLY)
        private String owner;
    }

    @Value
    static class Point {
        int x;
        int y;
    }

    @Value
    static class Single {
        String name;
    }

    @Value(staticConstructor = "of")
    static class Range {
        int from;
        int to;
    }

    @Value
    @Builder(setterPrefix = "with", builderClassName = "Maker", toBuilder = true)
    static class Box<T> {
        T content;
        boolean isOpen;
    }

    @Value
    @Builder
    @Jacksonized
    static class Ticket {
        @JsonProperty("subject")
        String title;

        @ChaiParam(required = false)
        @Builder.Default
        int priority = 3;

        @Singular
        List<String> tags;
    }

    @Builder
    @Jacksonized
    record Note(String text, int stars) {}

    @Data
    @Builder
    @NoArgsConstructor
    @AllArgsConstructor
    static class Query {
        private String text;

        @Builder.Default
        private @Nullable Integer limit = 20;
    }

    @Data
    @SuperBuilder(toBuilder = true)
    static class Animal {
        private String name;
    }

    @Data
    @EqualsAndHashCode(callSuper = true)
    @SuperBuilder(toBuilder = true)
    static class Dog extends Animal {
        private int tricks;
    }

    @Value
    @EqualsAndHashCode(callSuper = true)
    @SuperBuilder(toBuilder = true)
    @Jacksonized
    static class Cat extends Animal {
        int lives;
    }

    @Builder
    static class NoGetters {
        @ChaiParam(description = "The only line")
        private Line line;

        private int count;
    }

    @Value
    @Builder
    @Jacksonized
    static class Old {
        @com.fasterxml.jackson.databind.annotation.JsonDeserialize(
                using = com.fasterxml.jackson.databind.deser.std.StringDeserializer.class)
        String id;
    }

    static Stream<Arguments> classes() {
        Order order = Order.builder()
                .id("7")
                .line(new Line("a", 2))
                .count("b", 1)
                .due(LocalDate.of(2030, 12, 31))
                .note(Optional.empty())
                .build();
        return Stream.of(
                Arguments.of(new Line("a", 2), "{'sku':'a','quantity':2}"),
                Arguments.of(
                        order, "{'ref':'7','lines':[{'sku':'a','quantity':'2'}],'counts':{'b':1},'due':'31/12/2030'}"),
                Arguments.of(new Point(1, 2), "{'x':1,'y':2}"),
                Arguments.of(new Single("a"), "{'name':'a'}"),
                Arguments.of(Range.of(1, 2), "{'from':1,'to':2}"),
                Arguments.of(new Box<>("a", true), "{'content':'a','isOpen':true}"),
                Arguments.of(new Ticket("a", 3, List.of("b")), "{'subject':'a','tags':['b']}"),
                Arguments.of(new Note("a", 5), "{'text':'a','stars':5}"),
                Arguments.of(new Query("a", 20), "{'text':'a','limit':null}"),
                Arguments.of(Dog.builder().name("a").tricks(2).build(), "{'name':'a','tricks':2}"),
                Arguments.of(Cat.builder().name("a").lives(9).build(), "{'name':'a','lives':9}"),
                Arguments.of(Parcel.builder().address("a").label("b").build(), "{'to':'a','labels':['b']}"));
    }

    @ParameterizedTest
    @MethodSource("classes")
    void isAnArgumentAResultAndATypedAnswer(Object meant, String sent) {
        List<Object> got = new CopyOnWriteArrayList<>();
        Tool echo = Tools.of("get", "", meant.getClass(), (value, context) -> {
            got.add(value);
            return value;
        });

        String result = call(rig.agent().tools(echo), json(sent));
        rig.fake.script(Reply.text(json(sent)));
        Object answer = rig.agent()
                .build()
                .generate(RunRequest.of("Go"), meant.getClass())
                .output();

        assertThat(got).as(result).containsExactly(meant);
        assertThat(answer).isEqualTo(meant);
        assertThat(JsonMapper.shared().readTree(result).values())
                .containsAll(JsonMapper.shared()
                        .readTree(json(sent))
                        .valueStream()
                        .filter(value -> value.isString() || value.isInt())
                        .toList());
    }

    @Test
    void theSchemaFollowsTheFieldsInTheirOrder() {
        var schema = JsonMapper.shared().readTree(JsonType.of(Order.class).schema());

        assertThat(schema.get("properties").propertyNames())
                .containsExactly("ref", "page_size", "lines", "counts", "due", "note");
        assertThat(schema.get("required")).hasToString(json("['ref','lines','counts']"));
        assertThat(schema.at("/properties/ref/description").asString()).isEqualTo("Order number");
        assertThat(JsonType.of(NoGetters.class).schema()).contains("The only line");
    }

    @Test
    void aBuilderOpensNoWayAroundWhatTheClassForbids() {
        Tool order = Tools.of("get", "", Order.class, (value, context) -> "ran");
        Tool bare = Tools.of("get", "", NoGetters.class, (value, context) -> value.line.sku + value.count);

        assertThat(call(rig.agent().tools(order), json("{'ref':'7','lines':[],'counts':{},'admin':true,'owner':'me'}")))
                .contains("admin: unknown field", "owner: unknown field");
        assertThat(call(rig.agent().tools(bare), json("{'line':{'sku':'a','quantity':0},'count':1}")))
                .contains("line.quantity: must be greater than or equal to 1");
        assertThatThrownBy(() -> JsonType.of(Old.class))
                .hasMessageContaining("Old.id has Jackson 2's @JsonDeserialize");
    }

    @Data
    @Builder
    @NoArgsConstructor
    @AllArgsConstructor
    public static class Account {
        @Builder.Default
        private String plan = "free";

        private boolean admin;
        private int age;

        @JsonIgnore
        public boolean isAdmin() {
            return admin;
        }

        @JsonProperty("years")
        public void setAge(int age) {
            this.age = age;
        }
    }

    @Test
    void annotationsOnAccessorsHoldToo() {
        assertThat(JsonMapper.shared()
                        .readTree(JsonType.of(Account.class).schema())
                        .get("properties")
                        .propertyNames())
                .containsExactlyInAnyOrder("plan", "years");
    }

    private static String json(String singleQuoted) {
        return singleQuoted.replace('\'', '"');
    }
}
