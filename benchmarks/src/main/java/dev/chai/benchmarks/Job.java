package dev.chai.benchmarks;

import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** A workload, as {@code key=value,...}. It travels as a process argument and as a segment of the mock's URL. */
record Job(Map<String, String> values) {

    static final Job TOOL_LOOP = parse("steps=2");
    static final Job LONG_RUN = parse("steps=19,resultBytes=8192,atOnce=16");
    static final Job BURST = parse("view=stream,deltas=500,tools=0,atOnce=16");
    static final Job PACED = parse("view=stream,deltas=200,tools=0,paceMillis=5,atOnce=256");
    static final Job IN_FLIGHT = parse("steps=2,measure=heap,atOnce=5000");

    /** Begins each question and each tool result, so that the mock can tell the step without parsing. */
    static final String QUESTION = "question-mark";

    static final String RESULT = "result-mark";

    private static final List<String> WORDS =
            List.of("Your ", "order ", "left ", "Zürich ", "today", ".\n", "\"Tea\" ");

    static Job parse(String text) {
        return new Job(Map.of()).with(text);
    }

    Job with(String more) {
        Map<String, String> all = new TreeMap<>(values);
        for (String pair : more.split(",", -1)) {
            all.put(pair.substring(0, pair.indexOf('=')), pair.substring(pair.indexOf('=') + 1));
        }
        return new Job(all);
    }

    String text(String key, String otherwise) {
        return values.getOrDefault(key, otherwise);
    }

    int number(String key, int otherwise) {
        return Integer.parseInt(text(key, Integer.toString(otherwise)));
    }

    boolean has(String key) {
        return values.containsKey(key);
    }

    boolean streamed() {
        return text("view", "").equals("stream");
    }

    int toolCalls() {
        return number("steps", 0) * number("calls", 1);
    }

    /** The final reply, in pieces. */
    List<String> answer() {
        if (has("items")) {
            return List.of(IntStream.range(0, number("items", 0))
                    .mapToObj(i -> "{\"sku\":\"A-" + i + "\",\"quantity\":2,\"price\":12.5}")
                    .collect(Collectors.joining(",", "{\"customer\":\"c-1\",\"items\":[", "]}")));
        }
        return IntStream.range(0, number("deltas", 20))
                .mapToObj(i -> WORDS.get(i % WORDS.size()))
                .toList();
    }

    /** JSON-like text, so that it needs escaping as real results do. */
    String toolResult() {
        String row = "{\"id\":42,\"status\":\"shipped\",\"note\":\"Left with the neighbour at the door\"}\n";
        int size = number("resultBytes", 80);
        return (RESULT + row.repeat(size / row.length() + 1)).substring(0, size);
    }

    @Override
    public String toString() {
        return values.entrySet().stream().map(Object::toString).collect(Collectors.joining(","));
    }
}
