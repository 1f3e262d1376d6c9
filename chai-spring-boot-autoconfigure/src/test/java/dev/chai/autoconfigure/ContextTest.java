package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.agent.Agent;
import dev.chai.test.FakeProvider;
import dev.chai.test.ReceivedRequest;
import dev.chai.test.Reply;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.assertj.core.api.AbstractStringAssert;
import org.junit.jupiter.api.AutoClose;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.diagnostics.FailureAnalyzer;
import org.springframework.boot.env.YamlPropertySourceLoader;
import org.springframework.boot.test.context.assertj.AssertableApplicationContext;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.core.env.StandardEnvironment;
import org.springframework.core.env.SystemEnvironmentPropertySource;
import org.springframework.core.io.ByteArrayResource;
import org.springframework.core.io.support.SpringFactoriesLoader;

/** Contexts with Chai's auto-configuration, a provider named {@code fake}, and none of this machine's variables. */
abstract class ContextTest {

    /** Chai's analyzer, found in spring.factories. Some of Boot's analyzers need arguments, and are skipped. */
    private static final FailureAnalyzer ANALYZER =
            SpringFactoriesLoader.forDefaultResourceLocation()
                    .load(FailureAnalyzer.class, (type, name, failure) -> {})
                    .stream()
                    .filter(analyzer -> analyzer.getClass().getName().startsWith("dev.chai."))
                    .findFirst()
                    .orElseThrow();

    @AutoClose
    final FakeProvider fake = FakeProvider.start();

    ApplicationContextRunner app(String yaml) {
        return app(yaml, Map.of());
    }

    ApplicationContextRunner app(String yaml, Map<String, Object> variables) {
        String name = StandardEnvironment.SYSTEM_ENVIRONMENT_PROPERTY_SOURCE_NAME;
        String text = "url: " + fake.baseUrl() + "\nchai.providers.fake.base-url: ${url}\n---\n" + yaml;
        return new ApplicationContextRunner()
                .withConfiguration(AutoConfigurations.of(ChaiAutoConfiguration.class))
                .withInitializer(context -> {
                    var sources = context.getEnvironment().getPropertySources();
                    sources.replace(name, new SystemEnvironmentPropertySource(name, variables));
                    try {
                        new YamlPropertySourceLoader()
                                .load("yaml", new ByteArrayResource(text.getBytes(StandardCharsets.UTF_8)))
                                .forEach(source -> sources.addAfter(name, source));
                    } catch (IOException e) {
                        throw new UncheckedIOException(e);
                    }
                });
    }

    /** Runs the agent once, and returns what the provider saw. */
    ReceivedRequest ask(Agent agent) {
        fake.script(Reply.text("ok"));
        assertThat(agent.generate("hi").text()).isEqualTo("ok");
        return fake.awaitRequest(fake.requestCount() - 1);
    }

    /** Has the model call a tool, and returns the result that it got. */
    String call(Agent agent, String tool, String arguments) {
        fake.script(Reply.toolCall(tool, arguments));
        return ask(agent).latestToolResults().get(0).content();
    }

    /** What Boot would print about the failed start-up. */
    static AbstractStringAssert<?> assertReport(AssertableApplicationContext context) {
        assertThat(context).hasFailed();
        var analysis = ANALYZER.analyze(context.getStartupFailure());
        assertThat(analysis).as("analysis of %s", context.getStartupFailure()).isNotNull();
        return assertThat(analysis.getDescription() + " " + analysis.getAction());
    }
}
