package dev.chai.tool.internal.schema;

import java.lang.annotation.Annotation;
import java.math.BigDecimal;
import java.util.List;
import org.springframework.core.annotation.AnnotationAttributes;
import org.springframework.core.annotation.AnnotationUtils;
import tools.jackson.databind.JavaType;
import tools.jackson.databind.node.ObjectNode;

/** Tells the model about Jakarta constraints. It reads them by name, so it loads without Jakarta Validation. */
final class ConstraintKeywords {

    private static final String PACKAGE = "jakarta.validation.constraints";

    private ConstraintKeywords() {}

    static boolean requireValue(Declaration declaration) {
        return constraints(declaration).stream()
                .map(constraint -> constraint.annotationType().getSimpleName())
                .anyMatch(List.of("NotNull", "NotEmpty", "NotBlank")::contains);
    }

    static ObjectNode of(Declaration declaration, JavaType type) {
        ObjectNode schema = Json.object();
        String size = type.isMapLikeType() ? "Properties" : type.isContainerType() ? "Items" : "Length";
        for (Annotation constraint : constraints(declaration)) {
            AnnotationAttributes values = attributes(constraint);
            boolean inclusive = !Boolean.FALSE.equals(values.get("inclusive"));
            switch (constraint.annotationType().getSimpleName()) {
                case "Min", "DecimalMin" -> schema.put(inclusive ? "minimum" : "exclusiveMinimum", bound(values));
                case "Max", "DecimalMax" -> schema.put(inclusive ? "maximum" : "exclusiveMaximum", bound(values));
                case "Positive" -> schema.put("exclusiveMinimum", 0);
                case "PositiveOrZero" -> schema.put("minimum", 0);
                case "Negative" -> schema.put("exclusiveMaximum", 0);
                case "NegativeOrZero" -> schema.put("maximum", 0);
                case "Email" -> schema.put("format", "email");
                case "NotEmpty", "NotBlank" -> atLeast(schema, "min" + size, 1);
                case "Size" -> {
                    atLeast(schema, "min" + size, values.getNumber("min").intValue());
                    if (values.getNumber("max").intValue() < Integer.MAX_VALUE) {
                        schema.put("max" + size, values.getNumber("max").intValue());
                    }
                }
                case "Pattern" -> {
                    // Jakarta matches the whole string and JSON Schema any part of it; only Jakarta has flags.
                    if (values.get("flags") instanceof Object[] flags && flags.length == 0) {
                        schema.put("pattern", "^(?:" + values.getString("regexp") + ")$");
                    }
                }
                default -> {}
            }
        }
        return schema;
    }

    /** The constraints of the default group, the only group that is enforced. */
    private static List<Annotation> constraints(Declaration declaration) {
        return declaration
                .annotations()
                .filter(found -> found.annotationType().getPackageName().equals(PACKAGE))
                .filter(found -> attributes(found).get("groups") instanceof Class<?>[] groups && groups.length == 0)
                .toList();
    }

    private static AnnotationAttributes attributes(Annotation annotation) {
        return AnnotationUtils.getAnnotationAttributes(annotation, false, false);
    }

    private static BigDecimal bound(AnnotationAttributes values) {
        return new BigDecimal(String.valueOf(values.get("value")));
    }

    private static void atLeast(ObjectNode schema, String keyword, int min) {
        if (min > schema.path(keyword).asInt(0)) {
            schema.put(keyword, min);
        }
    }
}
