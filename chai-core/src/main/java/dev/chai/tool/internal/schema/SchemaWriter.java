package dev.chai.tool.internal.schema;

import dev.chai.tool.internal.schema.Shape.ObjectOf;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import tools.jackson.databind.JavaType;
import tools.jackson.databind.node.ObjectNode;

/** Writes a shape as JSON Schema. An object used once is inlined; the rest get a unique name under {@code $defs}. */
public final class SchemaWriter {

    /** An object's schema, and the nodes that stand for it. They are filled last, when their number is known. */
    private record Definition(ObjectNode schema, List<ObjectNode> uses) {}

    private final Map<ObjectOf, Definition> started = new HashMap<>();
    private final Map<String, List<Definition>> byName = new TreeMap<>();

    private SchemaWriter() {}

    public static String of(Shape root) {
        SchemaWriter writer = new SchemaWriter();
        // The root is always written out, so a recursive root appears in $defs as well.
        ObjectNode body = root instanceof ObjectOf object ? object.definition(writer::use) : root.schema(writer::use);
        ObjectNode schema = Json.object();
        writer.byName.forEach((name, namesakes) -> resolve(name, namesakes, schema));
        return schema.setAll(body).toString();
    }

    private ObjectNode use(ObjectOf object) {
        Definition definition = started.get(object);
        if (definition == null) {
            // Registered before it is written, since a field may lead back to the object.
            definition = new Definition(Json.object(), new ArrayList<>());
            started.put(object, definition);
            definition.schema.setAll(object.definition(this::use));
        }
        if (definition.uses.isEmpty()) {
            byName.computeIfAbsent(name(object.type), name -> new ArrayList<>()).add(definition);
        }
        ObjectNode use = Json.object();
        definition.uses.add(use);
        return use;
    }

    private static void resolve(String name, List<Definition> namesakes, ObjectNode root) {
        boolean numbered =
                namesakes.stream().filter(other -> other.uses.size() > 1).count() > 1;
        int number = 0;
        for (Definition definition : namesakes) {
            if (definition.uses.size() == 1) {
                // The keywords of the place of use, such as its description, win over the object's own.
                definition.schema.forEachEntry(definition.uses.get(0)::putIfAbsent);
            } else {
                number++;
                String key = numbered ? name + "-" + number : name;
                root.withObjectProperty("$defs").set(key, definition.schema);
                definition.uses.forEach(use -> use.put("$ref", "#/$defs/" + key));
            }
        }
    }

    /** A name that needs no escaping in a reference, such as {@code Pair_String.Order_} for a generic type. */
    private static String name(JavaType type) {
        String arguments = type.getBindings().getTypeParameters().stream()
                .limit(type.getRawClass().getTypeParameters().length)
                .map(SchemaWriter::name)
                .collect(Collectors.joining("."));
        String simple = type.getRawClass().getSimpleName().replace("$", "-").replace("[]", "...");
        return simple.replaceAll("[^\\w.-]", "") + (arguments.isEmpty() ? "" : "_" + arguments + "_");
    }
}
