package dev.chai.model;

import dev.chai.model.ModelInfo.Price;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.core.io.ClassPathResource;

/** Finds a model's row in {@code catalogue.tsv}, whose first lines describe the format. */
final class CatalogueFile {

    static final CatalogueFile INSTANCE = new CatalogueFile();

    /** What makes a longer name another model, as gpt-5.9 and gpt-5-pro are not gpt-5. A version has two parts at most. */
    private static final Pattern ANOTHER_MODEL = Pattern.compile("(?<!\\d-\\d-)\\d\\d?-|pro-");

    /** Names that also occur inside unrelated ones, such as marco-o1 and neural-chat:latest. */
    private static final Pattern ONLY_AT_START = Pattern.compile("o\\d|chat-latest");

    /** After an open model's size, a hosted model's name tells only what it was tuned on. */
    private static final Pattern TEACHER = Pattern.compile("(-\\d+b)-(.*-)?(claude|gemini|gpt)-.*");

    /** Some gateways write claude-4.5-sonnet, as Anthropic did up to Claude 3.7. */
    private static final Pattern VERSION_FIRST = Pattern.compile("claude-([4-9](?:-\\d)?)-(opus|sonnet|haiku)");

    private static final Pattern SNAPSHOT = Pattern.compile("(\\d{8}-|\\d{4}-\\d\\d-\\d\\d-|\\d{3}-)?");

    /** @param name as {@link #plain} gives it, or a pattern */
    private record Row(String maker, String name, String line) {}

    private final Map<String, String> bySeller = new HashMap<>();
    private final List<Row> made = new ArrayList<>();
    private final List<Row> families = new ArrayList<>();

    private CatalogueFile() {
        try {
            new ClassPathResource("catalogue.tsv", CatalogueFile.class)
                    .getContentAsString(StandardCharsets.UTF_8)
                    .lines()
                    .filter(line -> !line.startsWith("#"))
                    .forEach(this::add);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        made.sort(Comparator.comparingInt(row -> -row.name.length()));
    }

    private void add(String line) {
        String name = line.split("\t", 2)[0];
        if (name.startsWith("~")) {
            families.add(new Row("", name.substring(1), line));
        } else if (name.contains(":")) {
            bySeller.put(name, line);
        } else {
            String[] parts = name.split("/", 2);
            String model = plain(parts[1]);
            made.add(new Row(parts[0], model, line));
            String stem = model.replaceFirst("(\\d.*)-(latest|preview)$", "$1");
            if (!stem.equals(model)) {
                made.add(new Row("", stem, line));
            }
        }
    }

    ModelInfo find(String seller, String model) {
        String sold = bySeller.get(seller + ":" + model);
        if (sold != null) {
            return parse(sold);
        }
        String varied = bySeller.get(seller + ":" + model.replaceFirst(":.*", ""));
        if (varied != null) {
            return parse(varied).withoutPrices();
        }
        // The switch is a field of the maker's own API, where no name has a prefix or a tag.
        boolean elsewhere = model.contains("/") || model.contains(":") || seller.equals("azure");
        return elsewhere ? byName(model).without(ModelInfo.Rule.THINKING_SWITCH) : byName(model);
    }

    /** Whether anything is known of the name, at any seller. */
    boolean knows(String model) {
        return !byName(model).equals(ModelInfo.UNKNOWN)
                || bySeller.keySet().stream().anyMatch(name -> name.split(":", 2)[1].equals(model));
    }

    private ModelInfo byName(String model) {
        int slash = model.lastIndexOf('/');
        String own = TEACHER.matcher(plain(model.substring(slash + 1))).replaceFirst("$1");
        String name = VERSION_FIRST.matcher(own).replaceFirst("claude-$2-$1");
        String padded = "-" + name + "-";
        for (Row row : made) {
            int start = padded.indexOf("-" + row.name + "-");
            if (start < 0 || (start > 0 && ONLY_AT_START.matcher(row.name).matches())) {
                continue;
            }
            int end = start + row.name.length() + 2;
            Matcher longer = ANOTHER_MODEL.matcher(padded).useTransparentBounds(true);
            if (!longer.region(end, padded.length()).lookingAt()) {
                // A cloud's region, a fine-tuning, a local copy or a gateway's variant has prices of its own.
                boolean listPrice = start == 0
                        && SNAPSHOT.matcher(padded.substring(end)).matches()
                        && !row.maker.isEmpty()
                        && !model.contains(":")
                        && List.of("", "models/", row.maker + "/").contains(model.substring(0, slash + 1));
                return listPrice ? parse(row.line) : parse(row.line).withoutPrices();
            }
        }
        return families.stream()
                .filter(family -> Pattern.compile(family.name).matcher(name).find())
                .findFirst()
                .map(family -> parse(family.line))
                .orElse(ModelInfo.UNKNOWN);
    }

    private static String plain(String name) {
        return name.toLowerCase(Locale.ROOT).replaceAll("[^a-z0-9]+", "-");
    }

    private static ModelInfo parse(String line) {
        String[] cells = (line + "\t".repeat(5)).split("\t", -1);
        return new ModelInfo(
                cells[1].isEmpty() ? null : constants(ModelOptions.Reasoning.class, cells[1]),
                constants(ModelInfo.Rule.class, cells[2]),
                cells[3].isEmpty() ? null : Integer.valueOf(cells[3]),
                cells[4].isEmpty() ? null : Integer.valueOf(cells[4]),
                cells[5].isEmpty() ? null : prices(cells[5]));
    }

    private static <E extends Enum<E>> Set<E> constants(Class<E> type, String cell) {
        return Arrays.stream(cell.split(","))
                .filter(word -> word.length() > 1)
                .map(word -> Enum.valueOf(type, word.toUpperCase(Locale.ROOT).replace('-', '_')))
                .collect(Collectors.toSet());
    }

    private static List<Price> prices(String cell) {
        return Arrays.stream(cell.split(" ")).map(CatalogueFile::price).toList();
    }

    private static Price price(String tier) {
        String[] parts = tier.split("/", -1);
        long above = Long.parseLong(parts[0]);
        return new Price(above, new BigDecimal(parts[1]), new BigDecimal(parts[2]), amount(parts[3]), amount(parts[4]));
    }

    private static @Nullable BigDecimal amount(String text) {
        return text.isEmpty() ? null : new BigDecimal(text);
    }
}
