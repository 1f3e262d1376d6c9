package dev.chai.tool.internal.schema;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonFormat;
import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import com.fasterxml.jackson.annotation.JsonValue;
import com.networknt.schema.InputFormat;
import com.networknt.schema.SchemaRegistry;
import com.networknt.schema.SpecificationVersion;
import dev.chai.tool.ChaiParam;
import dev.chai.tool.Tool;
import dev.chai.tool.ToolException;
import jakarta.validation.Valid;
import jakarta.validation.constraints.Min;
import jakarta.validation.constraints.NotBlank;
import jakarta.validation.constraints.Pattern;
import jakarta.validation.constraints.Size;
import java.io.InputStream;
import java.lang.reflect.Type;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.net.InetAddress;
import java.net.URI;
import java.time.DayOfWeek;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.Month;
import java.time.OffsetDateTime;
import java.time.Year;
import java.time.YearMonth;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Random;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.core.ResolvableType;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.PropertyNamingStrategies;
import tools.jackson.databind.annotation.JsonDeserialize;
import tools.jackson.databind.annotation.JsonNaming;
import tools.jackson.databind.json.JsonMapper;

class JsonTypeTest {

    enum Colour {
        RED,
        @JsonProperty("dark-blue")
        BLUE;

        @Override
        public String toString() {
            return "a colour";
        }
    }

    record Line(
            @ChaiParam(description = "Stock number") @NotBlank
            String sku,

            @Min(1) int quantity) {}

    record Order(
            @Size(min = 1, max = 3) List<Line> lines,
            @ChaiParam(name = "gift_wrap") boolean gift,
            Optional<LocalDate> due,
            @Nullable @Pattern(regexp = "[A-Z]+") String code) {}

    record Tree(String name, List<Tree> children) {}

    record Box<T>(T content) {}

    static class Shop {
        record Address(String street) {}
    }

    static class Mail {
        record Address(String email) {}
    }

    record Addresses(Shop.Address from, Shop.Address to, Mail.Address sender, Mail.Address receiver) {}

    @JsonTypeInfo(use = JsonTypeInfo.Id.NAME, property = "kind")
    @JsonSubTypes({@JsonSubTypes.Type(value = Card.class, name = "card"), @JsonSubTypes.Type(Cash.class)})
    sealed interface Payment {}

    record Card(@Size(min = 4) String number) implements Payment {}

    record Cash() implements Payment {}

    record Sku(@JsonValue String text) {
        @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
        Sku {
            if (text.equals("secret")) {
                throw new IllegalStateException("password=hunter2");
            } else if (!text.startsWith("S")) {
                throw new ToolException("must start with S");
            }
        }
    }

    record Dated(
            @JsonFormat(pattern = "dd/MM/yyyy") LocalDate day,
            @JsonIgnore int internal) {}

    record Sparse(List<@Nullable String> maybe, List<@Size(max = 2) String> brief) {}

    record Cascaded(@Valid Line line) {}

    @JsonNaming(PropertyNamingStrategies.SnakeCaseStrategy.class)
    static class Pojo {
        @JsonPropertyDescription("Who")
        @NotBlank
        private String fullName;

        @ChaiParam(required = false)
        public int pageSize = 10;

        public Optional<String> note;

        @JsonIgnore
        public boolean admin;

        @JsonProperty(access = JsonProperty.Access.READ_ONLY)
        public String id;

        @JsonUnwrapped(prefix = "ship_")
        public Shop.Address address;

        public void setFullName(String fullName) {
            this.fullName = fullName;
        }

        public String getComputed() {
            return "not an input";
        }
    }

    @JsonDeserialize(builder = Built.Builder.class)
    static final class Built {
        @Min(1)
        private final int count;

        private Built(int count) {
            this.count = count;
        }

        public int getCount() {
            return count;
        }

        static class Builder {
            private int amount;

            public Builder withCount(int count) {
                amount = count;
                return this;
            }

            public Built build() {
                return new Built(amount);
            }
        }
    }

    static class Hidden {
        int unseen;
    }

    static Stream<Arguments> accepted() {
        return Stream.of(
                value(int.class, "3.0", 3),
                value(int.class, "1e2", 100),
                value(long.class, "9007199254740993", 9007199254740993L),
                value(long.class, "9007199254740993.0", 9007199254740993L),
                value(byte.class, "-128", (byte) -128),
                value(double.class, "0.1", 0.1),
                value(double.class, "7", 7.0),
                value(float.class, "0.1", 0.1f),
                value(char.class, "'x'", 'x'),
                value(String.class, "''", ""),
                value(BigInteger.class, "1e30", BigInteger.TEN.pow(30)),
                value(BigDecimal.class, "0.1234567890123456789012300", new BigDecimal("0.1234567890123456789012300")),
                value(Colour.class, "'RED'", Colour.RED),
                value(Colour.class, "'dark-blue'", Colour.BLUE),
                value(DayOfWeek.class, "'MONDAY'", DayOfWeek.MONDAY),
                value(Month.class, "3", Month.MARCH),
                value(Year.class, "2030", Year.of(2030)),
                value(YearMonth.class, "'2030-02'", YearMonth.of(2030, 2)),
                value(Instant.class, "'2030-01-01T02:00:00+02:00'", Instant.parse("2030-01-01T00:00:00Z")),
                value(LocalTime.class, "'18:30'", LocalTime.of(18, 30)),
                value(LocalDateTime.class, "'2030-01-01T18:30'", LocalDateTime.of(2030, 1, 1, 18, 30)),
                value(Duration.class, "'PT90S'", Duration.ofSeconds(90)),
                value(ZoneId.class, "'Europe/Paris'", ZoneId.of("Europe/Paris")),
                value(Locale.class, "'en-GB'", Locale.UK),
                value(URI.class, "'urn:x'", URI.create("urn:x")),
                value(UUID.class, "'00000000-0000-0001-0000-000000000002'", new UUID(1, 2)),
                value(OptionalInt.class, "4", OptionalInt.of(4)),
                value(int[].class, "[1, 2.0]", new int[] {1, 2}),
                value(byte[].class, "'AQI='", new byte[] {1, 2}),
                value(Sku.class, "'S1'", new Sku("S1")),
                value(Payment.class, "{'number':'1234','kind':'card'}", new Card("1234")),
                value(Payment.class, "{'kind':'JsonTypeTest$Cash'}", new Cash()),
                value(generic(Set.class, Colour.class), "['RED']", Set.of(Colour.RED)),
                value(generic(List.class, Line.class), "[{'sku':'a','quantity':1}]", List.of(new Line("a", 1))),
                Arguments.of(generic(Optional.class, String.class), "{}", Optional.empty()),
                Arguments.of(generic(Map.class, Colour.class, Long.class), "{'dark-blue':1}", Map.of(Colour.BLUE, 1L)),
                Arguments.of(generic(Map.class, Integer.class, Boolean.class), "{'-1':true}", Map.of(-1, true)),
                Arguments.of(Map.class, "{'a':[1,0.10]}", Map.of("a", List.of(1, new BigDecimal("0.10")))),
                Arguments.of(generic(Box.class, Long.class), "{'content':1}", new Box<>(1L)),
                Arguments.of(Dated.class, "{'day':'31/12/2030'}", new Dated(LocalDate.of(2030, 12, 31), 0)),
                Arguments.of(
                        Sparse.class,
                        "{'maybe':[null],'brief':[]}",
                        new Sparse(java.util.Collections.singletonList(null), List.of())),
                Arguments.of(
                        Order.class,
                        "{'lines':[{'sku':'a','quantity':2}],'gift_wrap':true}",
                        new Order(List.of(new Line("a", 2)), true, Optional.empty(), null)),
                Arguments.of(
                        Tree.class,
                        "{'name':'a','children':[{'name':'b','children':[]}]}",
                        new Tree("a", List.of(new Tree("b", List.of())))));
    }

    @ParameterizedTest
    @MethodSource("accepted")
    void bindsWhatItsSchemaAccepts(Type type, String json, Object expected) {
        assertThat(read(type, json)).isEqualTo(expected);
        assertThat(followsSchema(type, json)).isTrue();
    }

    static Stream<Arguments> againstTheSchema() {
        String line = "{'sku':'a','quantity':1}";
        return Stream.of(
                value(int.class, "1.5", "value: expected an integer"),
                value(int.class, "'1'", "value: expected an integer"),
                value(int.class, "null", "value: required, but null"),
                value(boolean.class, "1", "value: expected true or false, but got 1"),
                value(String.class, "1", "value: expected a string"),
                value(double.class, "'NaN'", "value: expected a number"),
                value(Colour.class, "0", "value: expected one of [\"RED\", \"dark-blue\"]"),
                value(Colour.class, "'0'", "value: expected one of"),
                value(Instant.class, "1700000000", "value: expected a date and time"),
                value(int[].class, "[1, null]", "value[1]: expected an integer"),
                value(generic(List.class, String.class), "'a'", "value: expected an array"),
                value(generic(List.class, Line.class), "[null]", "value[0]: expected an object, but got null"),
                value(Payment.class, "{'kind':'gold'}", "value.kind: expected one of"),
                value(Payment.class, "{'kind':'card','number':'1'}", "value.number: size must be between 4"),
                Arguments.of(generic(Map.class, Colour.class, Long.class), "{'PINK':1}", "PINK: expected one of"),
                Arguments.of(generic(Map.class, Long.class, Long.class), "{'01':1}", "01: expected an integer"),
                Arguments.of(generic(Map.class, String.class, Long.class), "{'a':null}", "a: expected an integer"),
                Arguments.of(Built.class, "{'count':0}", "count: must be greater than or equal to 1"),
                Arguments.of(Line.class, "[]", "expected an object, but got an array"),
                Arguments.of(Line.class, "{}", "sku: required, but missing; quantity: required, but missing"),
                Arguments.of(Dated.class, "{'day':'31/12/2030','internal':1}", "internal: unknown field"),
                Arguments.of(Sparse.class, "{'maybe':[],'brief':['abc']}", "brief[0]: size must be between 0 and 2"),
                Arguments.of(Order.class, "{'lines':[" + line + "]}", "gift_wrap: required, but missing"),
                Arguments.of(Order.class, "{'lines':[],'gift_wrap':true}", "lines: size must be between 1 and 3"),
                Arguments.of(Order.class, "{'lines':[" + line + "],'gift_wrap':true,'code':'Ab'}", "code: must match"),
                Arguments.of(
                        Order.class,
                        "{'lines':[" + line + ",{'sku':'b','quantity':0}],'gift_wrap':true}",
                        "lines[1].quantity: must be greater than or equal to 1"),
                Arguments.of(
                        Tree.class,
                        "{'name':'a','children':[{'name':'b','children':[],'age':1}]}",
                        "children[0].age: unknown field, expected only name, children"));
    }

    @ParameterizedTest
    @MethodSource("againstTheSchema")
    void refusesWhatItsSchemaRefuses(Type type, String json, String message) {
        assertRefused(type, json, message);
        assertThat(followsSchema(type, json)).isFalse();
    }

    static Stream<Arguments> inexact() {
        return Stream.of(
                value(int.class, "1e40", "value: expected an integer from -2147483648 to 2147483647"),
                value(int.class, "2147483648", "value: expected an integer"),
                value(long.class, "9223372036854775808", "value: expected an integer"),
                value(byte.class, "200", "value: expected an integer from -128 to 127"),
                value(double.class, "1e400", "value: expected a number in the range"),
                value(double.class, "1e-400", "value: expected a number in the range"),
                value(float[].class, "[1e39]", "value[0]: expected a number in the range"),
                value(int.class, "1e999999999", "value: expected an integer"),
                value(int.class, "1e-999999999", "value: expected an integer"),
                value(BigInteger.class, "1e999999999", "value: expected an integer"),
                value(BigDecimal.class, "1e999999999", "value: expected a number"),
                value(BigDecimal.class, "1e99999999999", "value: the number is out of range"),
                value(BigDecimal.class, "9".repeat(5000), "too long"),
                Arguments.of(Map.class, "{'a':[{'b':1e999999999}]}", "a[0].b: expected a number"),
                value(LocalDate.class, "'2030-02-30'", "value: expected a date such as"),
                value(LocalDate.class, "'2030-02-03T10:00:00Z'", "value: expected a date such as"),
                value(LocalDate.class, "''", "value: expected a date such as"),
                value(LocalDateTime.class, "'2030-02-03T10:00:00Z'", "value: expected a local date and time"),
                value(UUID.class, "'1-1-1-1-1'", "value: expected a UUID"),
                value(Sku.class, "'x'", "value: must start with S"),
                value(Sku.class, "'secret'", "value: not an accepted value"),
                Arguments.of(Dated.class, "{'day':'2030-12-31'}", "day: not an accepted value"),
                Arguments.of(Line.class, "{'sku':'a','sku':'b','quantity':1}", "sku: given twice"),
                Arguments.of(Tree.class, "{'children':[{'name':'a','name':'b'}]}", "children[0].name: given twice"),
                Arguments.of(Line.class, "{'sku':'a','quantity':1}{}", "one JSON object and nothing else"),
                Arguments.of(Line.class, "{'sku':'a','quantity':1} thanks", "not valid JSON"),
                Arguments.of(Line.class, "{'sku':'a", "sku: not valid JSON"),
                Arguments.of(Line.class, "", "one JSON object"),
                Arguments.of(Line.class, "null", "expected an object, but got null"),
                Arguments.of(Map.class, "{'a':" + "[".repeat(100_000), "too deeply nested"),
                value(int[].class, "[" + "true,".repeat(999) + "true]", "and 990 more"),
                Arguments.of(Line.class, "{'" + "x".repeat(40_000) + "':1}", "unknown field"));
    }

    @ParameterizedTest(name = "{0} {2}")
    @MethodSource("inexact")
    void refusesWhatWouldNotBindExactly(Type type, String json, String message) {
        assertRefused(type, json, message);
    }

    @Test
    void describesARecord() {
        assertThat(schema(Order.class)).isEqualTo(tree("""
                {'type':'object','additionalProperties':false,'required':['lines','gift_wrap'],'properties':{
                  'lines':{'type':'array','minItems':1,'maxItems':3,'items':{
                    'type':'object','additionalProperties':false,'required':['sku','quantity'],'properties':{
                      'sku':{'type':'string','minLength':1,'description':'Stock number'},
                      'quantity':{'type':'integer','minimum':1}}}},
                  'gift_wrap':{'type':'boolean'},
                  'due':{'type':'string','format':'date'},
                  'code':{'type':'string','pattern':'^(?:[A-Z]+)$'}}}"""));
        assertThat(schema(Order.class).get("properties").propertyNames())
                .containsExactly("lines", "gift_wrap", "due", "code");
    }

    @Test
    void followsJacksonOnAPojo() {
        JsonNode properties = schema(Pojo.class).get("properties");
        assertThat(properties.propertyNames())
                .containsExactlyInAnyOrder("full_name", "page_size", "note", "ship_street");
        assertThat(properties.at("/full_name/description").asString()).isEqualTo("Who");

        Pojo pojo = (Pojo) read(Pojo.class, "{'full_name':'Ann','page_size':null,'ship_street':'High'}");
        assertThat(List.of(pojo.fullName, pojo.pageSize, pojo.note, pojo.address))
                .containsExactly("Ann", 10, Optional.empty(), new Shop.Address("High"));
        assertRefused(Pojo.class, "{'full_name':' ','ship_street':''}", "full_name: must not be blank");
        assertRefused(Pojo.class, "{'full_name':'a','ship_street':'','admin':true}", "admin: unknown field");
    }

    @Test
    void keepsOffsetsAndZones() {
        assertThat(read(OffsetDateTime.class, "{'value':'2030-01-01T02:00:00+02:00'}"))
                .hasToString("2030-01-01T02:00+02:00");
        assertThat(read(ZonedDateTime.class, "{'value':'2030-01-01T02:00:00+01:00[Europe/Paris]'}"))
                .hasToString("2030-01-01T02:00+01:00[Europe/Paris]");
    }

    @Test
    void putsRecursiveAndSharedDefinitionsAtTheRoot() {
        assertThat(schema(Tree.class).at("/properties/children/items/$ref").asString())
                .isEqualTo("#/$defs/Tree");
        assertThat(schema(Addresses.class).get("$defs")).hasSize(2);
        String json = "{'from':{'street':'a'},'to':{'street':'b'},'sender':{'email':'c'},'receiver':{'email':'d'}}";
        assertThat(followsSchema(Addresses.class, json)).isTrue();
        assertThat(followsSchema(Addresses.class, json.replace("email", "street")))
                .isFalse();
    }

    @Test
    void reportsACascadedViolationOnce() {
        assertThatThrownBy(() -> read(Cascaded.class, "{'line':{'sku':'','quantity':1}}"))
                .hasMessage("Invalid input. line.sku: must not be blank");
    }

    @ParameterizedTest
    @ValueSource(classes = {InputStream.class, Class.class, InetAddress.class, Tool.class, Hidden.class})
    void refusesATypeThatCannotBeBound(Class<?> type) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> JsonType.of(type))
                .withMessageContainingAll(type.getName(), "cannot be read from JSON");
    }

    @Test
    void answersDamagedJsonWithAValidValueOrAnErrorForTheModel() {
        String sound = "{'lines':[{'sku':'a','quantity':2}],'gift_wrap':true,'due':'2030-01-02','code':'A'}";
        List<String> pieces = List.of("", "null", "e99", "-", ".5", "'", ",", "[", "{", "}", "]", ":", "\\u", "0");
        Random random = new Random(1);
        for (int i = 0; i < 5000; i++) {
            int at = random.nextInt(sound.length());
            String json = new StringBuilder(sound)
                    .replace(at, at + random.nextInt(6), pieces.get(random.nextInt(pieces.size())))
                    .toString();
            try {
                read(Order.class, json);
                // Null for an optional value is the one thing that binds although the schema does not list it.
                assertThat(followsSchema(Order.class, json.replace(",'code':null", "")))
                        .as(json)
                        .isTrue();
            } catch (ToolException e) {
                assertThat(e.getMessage()).as(json).doesNotContain("java.", "jackson");
            }
        }
    }

    @Test
    void isCachedByType() {
        assertThat(JsonType.of(generic(List.class, Line.class))).isSameAs(JsonType.of(generic(List.class, Line.class)));
    }

    private static void assertRefused(Type type, String json, String message) {
        assertThatThrownBy(() -> read(type, json))
                .isInstanceOf(ToolException.class)
                .message()
                .contains(message)
                .doesNotContain("java.", "dev.chai", "jackson", "hunter2")
                .hasSizeLessThan(2000);
    }

    private static Arguments value(Type type, String json, Object expected) {
        return Arguments.of(type, "{'value':" + json + "}", expected);
    }

    private static Type generic(Class<?> type, Class<?>... arguments) {
        return ResolvableType.forClassWithGenerics(type, arguments).getType();
    }

    private static Object read(Type type, String json) {
        return JsonType.of(type).read(json.replace('\'', '"'));
    }

    private static JsonNode schema(Type type) {
        return JsonMapper.shared().readTree(JsonType.of(type).schema());
    }

    private static JsonNode tree(String json) {
        return JsonMapper.shared().readTree(json.replace('\'', '"'));
    }

    private static boolean followsSchema(Type type, String json) {
        assertThat(schema(type).path("type").asString()).isEqualTo("object");
        return SchemaRegistry.withDefaultDialect(SpecificationVersion.DRAFT_2020_12)
                .getSchema(JsonType.of(type).schema())
                .validate(json.replace('\'', '"'), InputFormat.JSON)
                .isEmpty();
    }

    static final class Billing {
        record Place(String iban) {}
    }

    static final class Shipping {
        record Place(String street, List<Billing.Place> payers) {}
    }

    record Both<A, B>(A first, B second) {}

    sealed interface Move {
        record Go(int steps) implements Move {}

        record Repeat(List<@Nullable Move> moves) implements Move {}
    }

    record Reused(
            @ChaiParam(description = "From here") Shipping.Place from,
            Shipping.Place to,
            Billing.Place payer,
            Both<String[], List<Integer>> left,
            Both<String[], List<Integer>> right,
            @ChaiParam(description = "Used once") Both<String, String> single,
            List<@Nullable Move> moves) {}

    @Test
    void anObjectUsedTwiceIsDefinedOnceUnderAUniquePlainName() {
        JsonNode schema = schema(Reused.class);

        assertThat(schema.get("$defs").propertyNames())
                .containsExactly(
                        "Both_String....List_Integer__", "Case_Move.Go_", "Case_Move.Repeat_", "Place-1", "Place-2");
        assertThat(schema.at("/$defs/Place-1/properties").propertyNames()).containsExactly("iban");
        assertThat(schema.at("/properties/from"))
                .hasToString("{\"description\":\"From here\",\"$ref\":\"#/$defs/Place-2\"}");
        assertThat(schema.at("/properties/single").propertyNames())
                .containsExactly("description", "type", "properties", "required", "additionalProperties");
    }

    @Test
    void nullJoinsTheAlternativesOfAUnion() {
        assertThat(schema(Reused.class).at("/properties/moves/items/anyOf"))
                .map(JsonNode::toString)
                .containsExactlyInAnyOrder(
                        "{\"$ref\":\"#/$defs/Case_Move.Go_\"}",
                        "{\"$ref\":\"#/$defs/Case_Move.Repeat_\"}",
                        "{\"type\":\"null\"}");
    }
}
