package dev.chai.tool.internal.schema;

import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Parameter;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import kotlin.reflect.KFunction;
import kotlin.reflect.KParameter;
import kotlin.reflect.jvm.KCallablesJvm;
import kotlin.reflect.jvm.ReflectJvmMapping;
import org.jspecify.annotations.Nullable;
import org.springframework.core.KotlinDetector;
import org.springframework.util.ClassUtils;
import tools.jackson.databind.JacksonModule;
import tools.jackson.module.kotlin.KotlinModule;

/** Kotlin's default values. The nested classes load only if the optional libraries that see them are present. */
public final class Kotlin {

    private static final boolean JACKSON = KotlinDetector.isKotlinReflectPresent()
            && ClassUtils.isPresent("tools.jackson.module.kotlin.KotlinModule", Kotlin.class.getClassLoader());

    private Kotlin() {}

    public static List<JacksonModule> jacksonModules() {
        return JACKSON ? List.of(Jackson.module()) : List.of();
    }

    /** Whether the parameter has a default. One that cannot be applied is an {@code IllegalArgumentException}. */
    public static boolean hasDefault(Parameter parameter) {
        Executable owner = parameter.getDeclaringExecutable();
        boolean has = KotlinDetector.isKotlinReflectPresent()
                && KotlinDetector.isKotlinType(owner.getDeclaringClass())
                && Function.hasDefault(parameter);
        if (has && owner instanceof Constructor && !JACKSON) {
            throw new IllegalArgumentException(owner.getName() + " has default values, which Jackson cannot see."
                    + " Add the dependency tools.jackson.module:jackson-module-kotlin.");
        }
        return has;
    }

    /** A Kotlin function, called so that a null argument takes the parameter's default. */
    public static final class Function {

        private final KFunction<?> function;

        public Function(Method method) {
            function = Objects.requireNonNull(ReflectJvmMapping.getKotlinFunction(method));
            KCallablesJvm.setAccessible(function, true);
        }

        private static boolean hasDefault(Parameter parameter) {
            Executable owner = parameter.getDeclaringExecutable();
            KFunction<?> function = owner instanceof Method method
                    ? ReflectJvmMapping.getKotlinFunction(method)
                    : ReflectJvmMapping.getKotlinFunction((Constructor<?>) owner);
            int index = Arrays.asList(owner.getParameters()).indexOf(parameter);
            return function != null
                    && function.getParameters().stream()
                            .filter(declared -> declared.getKind() != KParameter.Kind.INSTANCE)
                            .skip(index)
                            .limit(1)
                            .anyMatch(KParameter::isOptional);
        }

        public @Nullable Object call(Object bean, @Nullable Object[] values) throws InvocationTargetException {
            Map<KParameter, @Nullable Object> arguments = new HashMap<>();
            for (KParameter parameter : function.getParameters()) {
                Object value = parameter.getIndex() == 0 ? bean : values[parameter.getIndex() - 1];
                if (value != null || !parameter.isOptional()) {
                    arguments.put(parameter, value);
                }
            }
            return function.callBy(arguments);
        }
    }

    private static final class Jackson {

        static JacksonModule module() {
            return new KotlinModule.Builder().build();
        }
    }
}
