package dev.chai.tool.internal.results;

import com.fasterxml.jackson.annotation.JsonProperty;
import dev.chai.tool.ChaiParam;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.BeanDescription;
import tools.jackson.databind.PropertyName;
import tools.jackson.databind.SerializationConfig;
import tools.jackson.databind.introspect.BeanPropertyDefinition;
import tools.jackson.databind.ser.BeanPropertyWriter;
import tools.jackson.databind.ser.ValueSerializerModifier;

/**
 * Writes a property under its {@link ChaiParam#name()}, so that the model can pass it back as an argument. An annotation
 * introspector would be shorter, but Jackson takes a name from one as a wish to show a property that is otherwise hidden.
 */
final class ResultNames extends ValueSerializerModifier {

    private static final long serialVersionUID = 1L;

    @Override
    public List<BeanPropertyWriter> changeProperties(
            SerializationConfig config, BeanDescription.Supplier bean, List<BeanPropertyWriter> properties) {
        var ignorals = config.getDefaultPropertyIgnorals(bean.getBeanClass(), bean.getClassInfo());
        List<BeanPropertyWriter> named = new ArrayList<>();
        for (BeanPropertyWriter property : properties) {
            String name = name(bean.get(), property);
            if (name == null) {
                named.add(property);
            } else if (ignorals == null
                    || !ignorals.findIgnoredForSerialization().contains(name)) {
                named.add(new Renamed(property, PropertyName.construct(name)));
            }
        }
        return named;
    }

    private static @Nullable String name(BeanDescription bean, BeanPropertyWriter property) {
        ChaiParam param = property.getAnnotation(ChaiParam.class);
        // Renaming copies the writer, which would lose the behaviour of a subclass.
        if (param == null || param.name().isEmpty() || property.getClass() != BeanPropertyWriter.class) {
            return null;
        }
        boolean namedByMapper = bean.findProperties().stream()
                .filter(definition -> definition.getName().equals(property.getName()))
                .anyMatch(definition -> definition.isExplicitlyNamed() && !isNamedInClass(definition));
        return namedByMapper ? null : param.name();
    }

    /** Whether the name is in the class's own code, where {@link ChaiParam} overrides it for arguments too. */
    private static boolean isNamedInClass(BeanPropertyDefinition definition) {
        return Stream.of(definition.getField(), definition.getGetter())
                .filter(Objects::nonNull)
                .map(member -> member.getAnnotated().getAnnotation(JsonProperty.class))
                .anyMatch(own -> own != null && own.value().equals(definition.getName()));
    }

    /** Writes the new name but reports the old one, by which the application's filters pick what to mask. */
    private static final class Renamed extends BeanPropertyWriter {

        private final PropertyName known;

        Renamed(BeanPropertyWriter property, PropertyName written) {
            super(property, written);
            known = property.getFullName();
        }

        @Override
        public String getName() {
            return known.getSimpleName();
        }

        @Override
        public PropertyName getFullName() {
            return known;
        }

        @Override
        protected BeanPropertyWriter _new(PropertyName written) {
            return new Renamed(this, written);
        }
    }
}
