package dev.chai.tool.internal.schema;

import java.io.File;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.net.URI;
import java.nio.file.Path;
import java.time.DateTimeException;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.MonthDay;
import java.time.OffsetDateTime;
import java.time.OffsetTime;
import java.time.Period;
import java.time.Year;
import java.time.YearMonth;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.util.Base64;
import java.util.Currency;
import java.util.Date;
import java.util.HashMap;
import java.util.IllformedLocaleException;
import java.util.Locale;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.UUID;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ClassUtils;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.BigIntegerNode;
import tools.jackson.databind.node.LongNode;
import tools.jackson.databind.node.ObjectNode;

/**
 * A string, number or boolean that binds exactly or not at all.
 *
 * @param exact gives the value to bind; for one that does not fit it gives null or throws
 */
record Scalar(ObjectNode keywords, String expected, Function<JsonNode, @Nullable JsonNode> exact) implements Shape {

    /** Jackson limits a number's digits. This bound is on the exponent, with which a few bytes could cost gigabytes. */
    private static final int MAX_SCALE = 1000;

    private static final String FORMATTED = "text in the format ";

    static final Scalar STRING = matching(Json.schema("string"), "a string", JsonNode::isString);
    static final Scalar DECIMAL = number("a number with an exponent within " + MAX_SCALE, value -> true);

    private static final Map<Class<?>, Scalar> BY_TYPE = new HashMap<>();

    static {
        add(STRING, String.class, CharSequence.class);
        add(DECIMAL, BigDecimal.class, Number.class);
        add(matching(Json.schema("boolean"), "true or false", JsonNode::isBoolean), Boolean.class);
        add(integer(Byte.MIN_VALUE, Byte.MAX_VALUE), Byte.class);
        add(integer(Short.MIN_VALUE, Short.MAX_VALUE), Short.class);
        add(integer(Integer.MIN_VALUE, Integer.MAX_VALUE), Integer.class, OptionalInt.class);
        add(integer(Long.MIN_VALUE, Long.MAX_VALUE), Long.class, OptionalLong.class);
        add(integer(Year.MIN_VALUE, Year.MAX_VALUE), Year.class);
        add(new Scalar(Json.schema("integer"), "an integer", Scalar::bigInteger), BigInteger.class);
        add(number("a number in the range of a 32-bit float", n -> holds(n.floatValue(), n)), Float.class);
        Scalar float64 = number("a number in the range of a 64-bit float", n -> holds(n.doubleValue(), n));
        add(float64, Double.class, OptionalDouble.class);
        ObjectNode character = Json.schema("string").put("minLength", 1).put("maxLength", 1);
        character.put("description", "one character");
        Predicate<JsonNode> isCharacter =
                value -> value.isString() && value.stringValue().length() == 1;
        add(matching(character, "one character", isCharacter), Character.class);
        add(pattern("a UUID", "\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}", "format", "uuid"), UUID.class);
        add(text("date", "a date such as 2030-12-31", LocalDate::parse), LocalDate.class);
        String moment = "a date and time with an offset, such as 2030-12-31T18:30:00Z";
        add(text("date-time", moment, Instant::parse), Instant.class, Date.class);
        add(text("date-time", moment, OffsetDateTime::parse), OffsetDateTime.class);
        add(text("date-time", moment, ZonedDateTime::parse), ZonedDateTime.class);
        add(text("time", "a time with an offset, such as 18:30:00Z", OffsetTime::parse), OffsetTime.class);
        // The types below have no format in JSON Schema: its times need an offset, and its durations may have months.
        add(text(null, "a local date and time such as 2030-12-31T18:30:00", LocalDateTime::parse), LocalDateTime.class);
        add(text(null, "a local time such as 18:30:00", LocalTime::parse), LocalTime.class);
        add(text(null, "an ISO 8601 duration such as PT1H30M", Duration::parse), Duration.class);
        add(text(null, "an ISO 8601 period such as P1M15D", Period::parse), Period.class);
        add(text(null, "a year and month such as 2030-12", YearMonth::parse), YearMonth.class);
        add(text(null, "a month and day such as --12-31", MonthDay::parse), MonthDay.class);
        add(text(null, "a time zone such as Europe/Paris", ZoneId::of), ZoneId.class);
        add(text(null, "an offset such as +02:00", ZoneOffset::of), ZoneOffset.class);
        add(text(null, "a currency code such as EUR", Currency::getInstance), Currency.class);
        add(text(null, "a language tag such as en-GB", tag -> new Locale.Builder().setLanguageTag(tag)), Locale.class);
        add(text(null, "a URI", URI::create), URI.class);
        add(text(null, "a file path", Path::of), Path.class, File.class);
        add(text(null, "bytes in Base64", Base64.getDecoder()::decode), byte[].class);
    }

    static @Nullable Scalar of(Class<?> type) {
        return BY_TYPE.get(ClassUtils.resolvePrimitiveIfNecessary(type));
    }

    /** A string that the regular expression matches, and that one schema keyword describes. */
    static Scalar pattern(String expected, String regex, String keyword, String keywordValue) {
        Predicate<String> matches = Pattern.compile(regex).asMatchPredicate();
        ObjectNode schema = Json.schema("string").put(keyword, keywordValue);
        return matching(schema, expected, value -> value.isString() && matches.test(value.stringValue()));
    }

    /** A value that Jackson parses by the pattern of a {@code @JsonFormat}. */
    static Scalar formatted(String pattern) {
        return text(null, FORMATTED + pattern, text -> text);
    }

    /** The application's description, followed by the words that stand in for a format. */
    String describedAs(String description) {
        return keywords.has("description") ? description + " (" + expected + ")" : description;
    }

    /**
     * Whether a schema's description shows that its string stands for another type, such as a duration. Nothing else in
     * the schema does: these types have no format, and a {@code minLength} may as well be a constraint on a real string.
     */
    static boolean isDescribedBy(String description) {
        return description.startsWith(FORMATTED)
                || description.contains(" (" + FORMATTED)
                || BY_TYPE.values().stream()
                        .filter(scalar -> scalar.keywords.has("description"))
                        .anyMatch(scalar ->
                                description.equals(scalar.expected) || description.endsWith(scalar.describedAs("")));
    }

    /** A string that {@code parser} accepts. One with no format is described in words. */
    private static Scalar text(@Nullable String format, String expected, Function<String, ?> parser) {
        ObjectNode schema = format == null
                ? Json.schema("string").put("description", expected)
                : Json.schema("string").put("format", format);
        return new Scalar(schema, expected, value -> {
            if (!value.isString() || value.stringValue().isBlank()) {
                return null;
            }
            var unused = parser.apply(value.stringValue());
            return value;
        });
    }

    @Override
    public ObjectNode schema(Function<ObjectOf, ObjectNode> reference) {
        return keywords.deepCopy();
    }

    @Override
    public JsonNode check(JsonNode value, Problems problems) {
        try {
            JsonNode checked = exact.apply(value);
            return checked != null ? checked : problems.expected(expected, value);
        } catch (ArithmeticException | DateTimeException | IllegalArgumentException | IllformedLocaleException e) {
            return problems.expected(expected, value);
        }
    }

    private static void add(Scalar scalar, Class<?>... types) {
        for (Class<?> type : types) {
            BY_TYPE.put(type, scalar);
        }
    }

    private static Scalar matching(ObjectNode schema, String expected, Predicate<JsonNode> test) {
        return new Scalar(schema, expected, value -> test.test(value) ? value : null);
    }

    private static Scalar number(String expected, Predicate<BigDecimal> fits) {
        return matching(Json.schema("number"), expected, value -> isNumber(value) && fits.test(value.decimalValue()));
    }

    private static Scalar integer(long min, long max) {
        return new Scalar(Json.schema("integer"), "an integer from " + min + " to " + max, value -> {
            if (!isNumber(value)) {
                return null;
            }
            long exact = value.decimalValue().longValueExact();
            return exact < min || exact > max ? null : LongNode.valueOf(exact);
        });
    }

    private static @Nullable JsonNode bigInteger(JsonNode value) {
        return isNumber(value) ? BigIntegerNode.valueOf(value.decimalValue().toBigIntegerExact()) : null;
    }

    private static boolean isNumber(JsonNode value) {
        return value.isIntegralNumber()
                || (value.isBigDecimal() && Math.abs((long) value.decimalValue().scale()) <= MAX_SCALE);
    }

    /** Rounding is what a float is for, but not rounding to infinity or to zero. */
    private static boolean holds(double rounded, BigDecimal number) {
        return Double.isFinite(rounded) && (rounded != 0 || number.signum() == 0);
    }
}
