package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.agent.Agent;
import dev.chai.autoconfigure.internal.properties.ChaiProperties;
import dev.chai.autoconfigure.internal.tool.McpServers;
import dev.chai.autoconfigure.mcp.ChaiMcpAutoConfiguration;
import dev.chai.test.Reply;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.actuate.context.properties.ConfigurationPropertiesReportEndpoint;
import org.springframework.boot.actuate.endpoint.SanitizingFunction;
import org.springframework.boot.actuate.endpoint.Show;
import org.springframework.boot.actuate.env.EnvironmentEndpoint;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import tools.jackson.databind.json.JsonMapper;

class McpConfigurationTest extends ContextTest {

    private static final String SCRIPT = "src/test/resources/mcp-server.sh";
    private static final String SHELL = "command: sh, args: [" + SCRIPT + "]";

    @ImportAutoConfiguration({ChaiAutoConfiguration.class, ChaiMcpAutoConfiguration.class})
    static final class CommandLine {
        public static void main(String[] args) {
            new SpringApplicationBuilder(CommandLine.class)
                    .web(WebApplicationType.NONE)
                    .run(args)
                    .getBean(Agent.class)
                    .generate("hi");
        }
    }

    @Test
    void offersTheToolsOfEachServerWithItsVariables() {
        servers("a: {%s, env: {MY_MODE: one, myMode_2: two}}, b: {%s, exclude-tools: drop}".formatted(SHELL, SHELL))
                .run(context -> {
                    Agent agent = context.getBean(Agent.class);
                    assertThat(ask(agent).toolNames()).containsExactly("a_drop", "a_who", "b_who");
                    assertThat(call(agent, "a_who", "{}")).endsWith(" one two");
                });
    }

    @Test
    void marksTheListedToolsAsIdempotent() {
        servers("a: {%s, idempotent: who}, b: {%s, idempotent: '*'}".formatted(SHELL, SHELL))
                .run(context -> assertThat(context.getBean(McpServers.class).tools())
                        .filteredOn(tool -> tool.policy().idempotent())
                        .extracting(tool -> tool.spec().name())
                        .containsExactly("a_who", "b_drop", "b_who"));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            SHELL, requires-approval: [dorp]       | chai.mcp.servers.a.requires-approval names "dorp"
            SHELL, requires-approval: [drop]       | chai.store.type
            SHELL, idempotent: [hwo]               | chai.mcp.servers.a.idempotent names "hwo"
            SHELL, tools: [hwo]                    | the server's tools are [drop, who]
            SHELL, timeout: 0                      | chai.mcp.servers.a.timeout must be more than zero
            SHELL, aproval: drop                   | chai.mcp.servers.a.aproval is not a property
            SHELL, env.KEY: "${UNSET}"             | env.KEY refers to ${UNSET}
            SHELL, headers.X-Key: s3cret           | headers go with url
            timeout: 1s                            | command or url must be set
            url: "http://me:s3cret@127.0.0.1/"     | put credentials in headers
            command: sh, args: [-c, exit 7 s3cret] | Check that chai.mcp.servers.a.command runs
            """)
    void reportsAMistake(String settings, String report) {
        servers("a: {" + settings.replace("SHELL", SHELL) + "}")
                .run(context -> assertReport(context).contains(report).doesNotContain("s3cret"));
    }

    @Test
    void masksSettingsInTheActuator() {
        servers("a: {command: sh, args: [" + SCRIPT + ", s3cret], env: {ANY: s3cret, '[a b]': s3cret}}")
                .withPropertyValues("chai.mcp.servers.a.timeout=77s")
                .run(context -> {
                    var masks = context.getBeansOfType(SanitizingFunction.class).values();
                    var properties = new ConfigurationPropertiesReportEndpoint(masks, Show.ALWAYS);
                    properties.setApplicationContext(context);
                    var environment = new EnvironmentEndpoint(context.getEnvironment(), masks, Show.ALWAYS);

                    assertThat(List.of(properties.configurationProperties(), environment.environment("chai.*")))
                            .allSatisfy(report -> assertThat(JsonMapper.shared().writeValueAsString(report))
                                    .contains("77s")
                                    .doesNotContain("s3cret"));
                    assertThat(context.getBean(ChaiProperties.class).toString()).doesNotContain("s3cret");
                });
    }

    @Test
    void aCommandLineApplicationExitsByItselfAndEndsItsServer(@TempDir Path folder) throws Exception {
        fake.script(Reply.toolCall("a_who", "{}"), Reply.text("ok"));
        Path output = folder.resolve("output");
        Process application = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-XX:TieredStopAtLevel=1",
                        "-cp",
                        System.getProperty("java.class.path"),
                        CommandLine.class.getName(),
                        "--chai.agent.model=fake:m",
                        "--chai.providers.fake.base-url=" + fake.baseUrl(),
                        // It outlives the end of its input, so that only a signal ends it.
                        "--chai.mcp.servers.a.command=sh",
                        "--chai.mcp.servers.a.args=-c,. " + SCRIPT + "; sleep 600")
                .redirectErrorStream(true)
                .redirectOutput(output.toFile())
                .start();
        try {
            assertThat(application.waitFor(2, TimeUnit.MINUTES)).isTrue();
            assertThat(application.exitValue()).as(Files.readString(output)).isZero();
        } finally {
            application.destroyForcibly();
        }
        String pid = fake.awaitRequest(1).toolResults().get(0).content().strip();
        assertThat(ProcessHandle.of(Long.parseLong(pid))).isEmpty();
    }

    private ApplicationContextRunner servers(String yaml) {
        return app("chai.agent.model: fake:m\nchai.mcp.servers: {" + yaml + "}")
                .withConfiguration(AutoConfigurations.of(ChaiMcpAutoConfiguration.class));
    }
}
