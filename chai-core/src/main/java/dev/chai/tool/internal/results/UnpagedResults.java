package dev.chai.tool.internal.results;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import tools.jackson.databind.BeanDescription;
import tools.jackson.databind.SerializationConfig;
import tools.jackson.databind.ser.BeanPropertyWriter;
import tools.jackson.databind.ser.ValueSerializerModifier;

/**
 * Leaves out the getters that throw in Spring Data's {@code Pageable.unpaged()}. The page around it is still written by
 * the application's mapper. The class is matched by name, since Spring Data may not be on the class path.
 */
final class UnpagedResults extends ValueSerializerModifier {

    private static final long serialVersionUID = 1L;
    private static final Set<String> UNSUPPORTED = Set.of("getOffset", "getPageNumber", "getPageSize");

    @Override
    public List<BeanPropertyWriter> changeProperties(
            SerializationConfig config, BeanDescription.Supplier bean, List<BeanPropertyWriter> properties) {
        if (!bean.getBeanClass().getName().equals("org.springframework.data.domain.Unpaged")) {
            return properties;
        }
        List<BeanPropertyWriter> supported = new ArrayList<>(properties);
        supported.removeIf(property -> UNSUPPORTED.contains(property.getMember().getName()));
        return supported;
    }
}
