package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.agent.Agent;
import dev.chai.provider.HttpProvider;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

class MetadataTest extends ContextTest {

    private static final String MAIN = "spring-configuration-metadata.json";
    private static final String AGENT =
            "spring/configuration-metadata/dev.chai.autoconfigure.internal.properties.AgentProperties.json";
    private static final String PROVIDER =
            "spring/configuration-metadata/dev.chai.autoconfigure.internal.properties.ProviderProperties.json";

    private static final String MODEL =
            "spring/configuration-metadata/dev.chai.autoconfigure.internal.properties.ModelProperties.json";

    @ParameterizedTest
    @ValueSource(strings = {MAIN, AGENT, PROVIDER, MODEL})
    void describesEachPropertyAndAgreesWithTheManual(String file) throws Exception {
        List<String> manual = Files.readAllLines(Path.of("../docs/configuration.md"));

        assertThat(properties(file)).isNotEmpty().allSatisfy(property -> {
            assertThat(property.path("description").asString("")).isNotBlank();
            String row = "| `" + property.get("name").asString().replace("chai.agent.", "") + "` |"
                    + (property.has("defaultValue")
                            ? " `" + property.get("defaultValue").asString() + "` |"
                            : "");
            assertThat(manual).as(row).anyMatch(line -> line.startsWith(row));
        });
    }

    @Test
    void givesTheDefaultsThatHold() throws Exception {
        StringBuilder yaml = new StringBuilder("""
                chai.agent.model: fake:m
                chai.agents: {bare.tools: [], stated.model: 'stated:m'}
                chai.providers.stated.base-url: ${url}
                """);
        stateDefaults(AGENT, "chai.agents.stated.", yaml);
        stateDefaults(PROVIDER, "chai.providers.stated.", yaml);

        app(yaml.toString()).run(context -> {
            assertThat(context.getBean("stated", Agent.class).settings())
                    .usingRecursiveComparison()
                    .ignoringFields("name", "model")
                    .isEqualTo(context.getBean("bare", Agent.class).settings());
            assertThat(context.getBean("statedModelProvider", HttpProvider.class)
                            .poolStats())
                    .isEqualTo(context.getBean("fakeModelProvider", HttpProvider.class)
                            .poolStats());
        });
    }

    private static void stateDefaults(String file, String prefix, StringBuilder yaml) throws Exception {
        List<JsonNode> defaults = properties(file).stream()
                .filter(property -> property.has("defaultValue"))
                .toList();
        assertThat(defaults).isNotEmpty();
        defaults.forEach(property ->
                yaml.append(prefix + property.get("name").asString() + ": " + property.get("defaultValue") + "\n"));
    }

    private static List<JsonNode> properties(String file) throws Exception {
        try (InputStream json = Files.newInputStream(Path.of("target/classes/META-INF", file))) {
            return JsonMapper.shared()
                    .readTree(json)
                    .get("properties")
                    .valueStream()
                    .filter(property -> !property.get("name").asString().startsWith("management."))
                    .toList();
        }
    }
}
