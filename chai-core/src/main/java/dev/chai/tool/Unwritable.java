package dev.chai.tool;

import com.fasterxml.jackson.annotation.JsonIgnore;
import java.io.InputStream;
import java.io.Reader;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Flow;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.reactivestreams.Publisher;
import org.springframework.util.ClassUtils;
import tools.jackson.core.JsonGenerator;
import tools.jackson.databind.BeanDescription;
import tools.jackson.databind.SerializationConfig;
import tools.jackson.databind.SerializationContext;
import tools.jackson.databind.ValueSerializer;
import tools.jackson.databind.jsontype.TypeSerializer;
import tools.jackson.databind.ser.ValueSerializerModifier;
import tools.jackson.databind.ser.bean.BeanSerializerBase;
import tools.jackson.databind.ser.impl.UnknownSerializer;

/** Refuses, at any depth of a result, a value whose JSON would not show what it holds. */
final class Unwritable extends ValueSerializerModifier {

    private static final long serialVersionUID = 1L;

    private static final List<Class<?>> SOURCES = List.of(
            Publisher.class,
            Flow.Publisher.class,
            Future.class,
            CompletionStage.class,
            InputStream.class,
            Reader.class);

    /** The complaint about a type that only leads to values, or null for any other. */
    static @Nullable String asSource(Class<?> type) {
        boolean source = SOURCES.stream().anyMatch(known -> known.isAssignableFrom(type))
                || Stream.concat(Stream.of(type), ClassUtils.getAllInterfacesForClassAsSet(type).stream())
                        .anyMatch(known -> known.getName().startsWith("kotlinx.coroutines."));
        return source
                ? "a " + ClassUtils.getShortName(type) + " cannot be a result."
                        + " Return one value, or a Mono or CompletableFuture of one, such as flux.collectList()."
                : null;
    }

    @Override
    public ValueSerializer<?> modifySerializer(
            SerializationConfig config, BeanDescription.Supplier bean, ValueSerializer<?> serializer) {
        Class<?> type = bean.getBeanClass();
        String complaint = asSource(type);
        if (complaint != null) {
            return new Refusal(complaint);
        }
        boolean empty = serializer instanceof UnknownSerializer
                || (serializer instanceof BeanSerializerBase known
                        && !known.properties().hasNext());
        // Private fields are not written instead, since their owner never chose to show them to a model.
        return empty && (type.isSynthetic() || hasState(type))
                ? new Refusal(type.getName() + " has no readable properties, so the model would get {}."
                        + " Return a record, add getters, or mark fields with @JsonProperty.")
                : serializer;
    }

    private static boolean hasState(Class<?> type) {
        return Stream.<Class<?>>iterate(type, Objects::nonNull, Class::getSuperclass)
                .flatMap(owner -> Arrays.stream(owner.getDeclaredFields()))
                .anyMatch(Unwritable::isState);
    }

    private static boolean isState(Field field) {
        return !Modifier.isStatic(field.getModifiers())
                && !field.isSynthetic()
                && !field.isAnnotationPresent(JsonIgnore.class);
    }

    private static final class Refusal extends ValueSerializer<Object> {

        private final String complaint;

        Refusal(String complaint) {
            this.complaint = complaint;
        }

        @Override
        public void serialize(Object value, JsonGenerator json, SerializationContext context) {
            throw new IllegalArgumentException(complaint);
        }

        @Override
        public void serializeWithType(
                Object value, JsonGenerator json, SerializationContext context, TypeSerializer types) {
            serialize(value, json, context);
        }
    }
}
