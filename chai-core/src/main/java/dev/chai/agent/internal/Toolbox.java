package dev.chai.agent.internal;

import dev.chai.model.Message;
import dev.chai.model.Part;
import dev.chai.model.ToolChoice;
import dev.chai.model.ToolSpec;
import dev.chai.tool.Tool;
import dev.chai.tool.ToolPolicy;
import dev.chai.tool.ToolTransactions;
import dev.chai.tool.Tools;
import dev.chai.tool.internal.schema.Conversion;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** An agent's tools, by name. */
public final class Toolbox {

    record Entry(Tool tool, ToolSpec spec, ToolPolicy policy, Conversion conversion) {}

    private static final int MAX_LISTED = 10;
    private static final int MAX_SUGGESTED = 5;

    private final Map<String, Entry> byName = new LinkedHashMap<>();
    private final List<ToolSpec> specs;

    public Toolbox(Iterable<?> sources) {
        add(sources);
        specs = byName.values().stream().map(Entry::spec).toList();
    }

    private void add(Object source) {
        if (source instanceof Tool tool) {
            ToolSpec spec = tool.spec();
            Entry entry = new Entry(tool, spec, tool.policy(), new Conversion(spec.inputSchema()));
            Entry other = byName.putIfAbsent(entry.spec.name(), entry);
            if (other != null && !other.tool.equals(tool)) {
                throw new IllegalArgumentException("Two tools are named \"" + entry.spec.name() + "\": " + other.tool
                        + " and " + tool + ". Rename one, for example with @ChaiTool(name = \"...\").");
            }
        } else if (source instanceof Iterable<?> sources) {
            sources.forEach(this::add);
        } else {
            ToolTransactions.guard(source);
            add(Tools.from(source));
        }
    }

    @Nullable
    Entry find(String name) {
        return byName.get(name);
    }

    /** The reply with its calls' arguments converted, so that what is stored and checked is what runs. */
    Message convertArguments(Message reply) {
        List<Part> parts = new ArrayList<>(reply.parts());
        parts.replaceAll(part -> part instanceof Part.ToolCall call ? converted(call) : part);
        return new Message(reply.role(), parts);
    }

    private Part.ToolCall converted(Part.ToolCall call) {
        Entry entry = byName.get(call.name());
        return entry == null
                ? call
                : new Part.ToolCall(
                        call.id(), call.name(), entry.conversion.arguments(call.arguments()), call.opaque());
    }

    List<ToolSpec> specs() {
        return specs;
    }

    public List<Tool> tools() {
        return byName.values().stream().map(Entry::tool).toList();
    }

    public List<String> names() {
        return List.copyOf(byName.keySet());
    }

    /** The tools that a model may have meant by an unknown name. Listing thousands would fill its context. */
    String suggestFor(String unknown) {
        if (byName.size() <= MAX_LISTED) {
            return "The tools are " + names() + ".";
        }
        Set<String> wanted = letterPairs(unknown);
        Map<String, Double> likeness = new HashMap<>();
        for (String name : byName.keySet()) {
            Set<String> pairs = letterPairs(name);
            likeness.put(
                    name,
                    (double) pairs.stream().filter(wanted::contains).count() / (pairs.size() + wanted.size() + 1));
        }
        List<String> nearest = byName.keySet().stream()
                .sorted(Comparator.<String, Double>comparing(likeness::get).reversed())
                .limit(MAX_SUGGESTED)
                .toList();
        return "The nearest names are " + nearest + ".";
    }

    private static Set<String> letterPairs(String name) {
        String letters = name.toLowerCase(Locale.ROOT).replace("_", "").replace("-", "");
        Set<String> pairs = new HashSet<>();
        for (int i = 2; i <= letters.length(); i++) {
            pairs.add(letters.substring(i - 2, i));
        }
        return pairs;
    }

    public List<String> needingApproval() {
        return byName.values().stream()
                .filter(entry -> entry.policy.requiresApproval())
                .map(entry -> entry.spec.name())
                .toList();
    }

    void check(ToolChoice choice) {
        if (choice.mode() == ToolChoice.Mode.REQUIRED
                && (choice.tool() == null ? byName.isEmpty() : !byName.containsKey(choice.tool()))) {
            throw new IllegalArgumentException("The request requires "
                    + (choice.tool() == null ? "a tool" : "the tool \"" + choice.tool() + "\"")
                    + ", but the agent's tools are " + names());
        }
    }
}
