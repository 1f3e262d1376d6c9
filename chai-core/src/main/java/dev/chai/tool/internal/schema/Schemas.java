package dev.chai.tool.internal.schema;

import com.fasterxml.classmate.ResolvedType;
import com.github.victools.jsonschema.generator.CustomDefinition;
import com.github.victools.jsonschema.generator.Option;
import com.github.victools.jsonschema.generator.OptionPreset;
import com.github.victools.jsonschema.generator.SchemaGenerationContext;
import com.github.victools.jsonschema.generator.SchemaGenerator;
import com.github.victools.jsonschema.generator.SchemaGeneratorConfigBuilder;
import com.github.victools.jsonschema.generator.SchemaVersion;
import com.github.victools.jsonschema.generator.TypeContext;
import dev.chai.tool.internal.schema.Shape.ObjectOf;
import java.lang.reflect.Type;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import tools.jackson.databind.JavaType;
import tools.jackson.databind.node.ObjectNode;

/** Writes a shape as JSON Schema. An object used once is inlined; the rest get a unique name under {@code $defs}. */
public final class Schemas {

    private Schemas() {}

    public static String of(Shape root) {
        Map<ResolvedType, ObjectOf> objects = new HashMap<>();
        Set<ResolvedType> started = new HashSet<>();
        SchemaGeneratorConfigBuilder config = new SchemaGeneratorConfigBuilder(
                        Json.TREES, SchemaVersion.DRAFT_2020_12, new OptionPreset())
                .with(Option.PLAIN_DEFINITION_KEYS);
        config.forTypesInGeneral().withCustomDefinitionProvider((type, context) -> {
            if (!started.add(type)) {
                // victools asks again for a type that leads back to itself; the first answer replaces this one.
                return new CustomDefinition(Json.object());
            }
            Function<ObjectOf, ObjectNode> reference = object -> refer(object, objects, context);
            Shape shape = objects.containsKey(type) ? objects.get(type) : root;
            return new CustomDefinition(
                    shape instanceof ObjectOf object ? object.definition(reference) : shape.schema(reference),
                    CustomDefinition.DefinitionType.STANDARD,
                    CustomDefinition.AttributeInclusion.NO);
        });
        // The root stands under a type of its own, so that a recursive root is referred to in $defs like any other.
        return new SchemaGenerator(config.build()).generateSchema(Schemas.class).toString();
    }

    private static ObjectNode refer(
            ObjectOf object, Map<ResolvedType, ObjectOf> objects, SchemaGenerationContext context) {
        ResolvedType type = resolve(object.type, context.getTypeContext());
        objects.put(type, object);
        return context.createDefinitionReference(type);
    }

    private static ResolvedType resolve(JavaType type, TypeContext types) {
        return types.resolve(
                type.getRawClass(),
                type.getBindings().getTypeParameters().stream()
                        .limit(type.getRawClass().getTypeParameters().length)
                        .map(argument -> resolve(argument, types))
                        .toArray(Type[]::new));
    }
}
