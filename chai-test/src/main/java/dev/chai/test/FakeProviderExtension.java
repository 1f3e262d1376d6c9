package dev.chai.test;

import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolver;

/**
 * Gives a JUnit test a {@link FakeProvider} as a parameter of its constructor or methods, resets the script before the
 * test and verifies it afterwards. With Spring Boot, use {@link AutoConfigureFakeProvider}.
 *
 * <p>Each test has a server of its own, unless a {@code @BeforeAll} method asks for one: then the class shares it.
 */
public final class FakeProviderExtension extends ScriptLifecycle implements ParameterResolver {

    @Override
    FakeProvider provider(ExtensionContext context) {
        return store(context).computeIfAbsent(FakeProvider.class, key -> FakeProvider.start(), FakeProvider.class);
    }

    @Override
    public boolean supportsParameter(ParameterContext parameter, ExtensionContext context) {
        return parameter.getParameter().getType() == FakeProvider.class;
    }

    @Override
    public FakeProvider resolveParameter(ParameterContext parameter, ExtensionContext context) {
        return provider(context);
    }

    @Override
    public ExtensionContextScope getTestInstantiationExtensionContextScope(ExtensionContext root) {
        return ExtensionContextScope.TEST_METHOD;
    }
}
