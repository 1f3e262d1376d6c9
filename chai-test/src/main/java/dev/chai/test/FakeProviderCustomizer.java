package dev.chai.test;

import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.springframework.beans.factory.support.DefaultListableBeanFactory;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.boot.context.properties.ConfigurationPropertiesBindHandlerAdvisor;
import org.springframework.boot.context.properties.bind.AbstractBindHandler;
import org.springframework.boot.context.properties.bind.BindContext;
import org.springframework.boot.context.properties.bind.BindHandler;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.env.MapPropertySource;
import org.springframework.test.context.ContextConfigurationAttributes;
import org.springframework.test.context.ContextCustomizer;
import org.springframework.test.context.ContextCustomizerFactory;
import org.springframework.test.context.MergedContextConfiguration;
import org.springframework.test.context.TestContextAnnotationUtils;
import org.springframework.test.context.junit.jupiter.SpringExtension;

/** Sets a context up for {@link AutoConfigureFakeProvider}. Equal customizers let tests share a cached context. */
record FakeProviderCustomizer(Set<String> keep) implements ContextCustomizer {

    private static final String BEAN = "chaiFakeProvider";

    @Override
    public void customizeContext(ConfigurableApplicationContext context, MergedContextConfiguration configuration) {
        FakeProvider fake = FakeProvider.start();
        ModelRedirector redirector = new ModelRedirector(fake, keep);
        DefaultListableBeanFactory beans = (DefaultListableBeanFactory) context.getBeanFactory();
        RootBeanDefinition definition = new RootBeanDefinition(FakeProvider.class, () -> fake);
        definition.setPrimary(true);
        beans.registerBeanDefinition(BEAN, definition);
        beans.addBeanPostProcessor(redirector);
        beans.registerDisposableBean("chaiModelRedirector", redirector);

        // A provider has to be built before it is redirected, also on a machine that has none of its secrets.
        ConfigurationPropertiesBindHandlerAdvisor standIns = parent -> new StandIns(parent, fake.baseUrl());
        beans.registerSingleton("chaiProviderStandIns", standIns);
        String key = ModelRedirector.KEY;
        Map<String, Object> keys = Map.of("OPENAI_API_KEY", key, "ANTHROPIC_API_KEY", key, "GEMINI_API_KEY", key);
        context.getEnvironment().getPropertySources().addFirst(new MapPropertySource(BEAN, keys));
    }

    /** Replaces a provider's address and secrets as they are bound, when their source and spelling no longer matter. */
    private static final class StandIns extends AbstractBindHandler {

        private static final ConfigurationPropertyName PROVIDERS = ConfigurationPropertyName.of("chai.providers");

        private final String baseUrl;

        StandIns(BindHandler parent, String baseUrl) {
            super(parent);
            this.baseUrl = baseUrl;
        }

        @Override
        public @Nullable Object onSuccess(
                ConfigurationPropertyName name, Bindable<?> target, BindContext context, Object result) {
            Object value = !PROVIDERS.isAncestorOf(name) || name.getNumberOfElements() != 4
                    ? result
                    : switch (name.getLastElement(ConfigurationPropertyName.Form.UNIFORM)) {
                        case "baseurl" -> baseUrl;
                        case "apikey" -> ModelRedirector.KEY;
                        case "sslbundle" -> "";
                        case "proxy" -> "none";
                        case "headers" -> Map.of();
                        default -> result;
                    };
            return super.onSuccess(name, target, context, value);
        }
    }

    static final class Factory implements ContextCustomizerFactory {

        @Override
        public @Nullable ContextCustomizer createContextCustomizer(
                Class<?> testClass, List<ContextConfigurationAttributes> attributes) {
            AutoConfigureFakeProvider annotation =
                    TestContextAnnotationUtils.findMergedAnnotation(testClass, AutoConfigureFakeProvider.class);
            return annotation == null ? null : new FakeProviderCustomizer(Set.copyOf(List.of(annotation.keep())));
        }
    }

    static final class Lifecycle extends ScriptLifecycle {

        /** A nested class that overrides its enclosing configuration inherits this extension but not the bean. */
        @Override
        @Nullable
        FakeProvider provider(ExtensionContext test) {
            ApplicationContext context = SpringExtension.getApplicationContext(test);
            return context.containsBean(BEAN) ? context.getBean(BEAN, FakeProvider.class) : null;
        }
    }
}
