package dev.chai.starter;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.chai.test.FakeProvider;
import dev.chai.test.Reply;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.SpringApplicationAotProcessor;
import org.springframework.boot.WebApplicationType;
import org.springframework.context.aot.AbstractAotProcessor.Settings;

/** This module's class path is that of an application with only the starter: no actuator, validation or web server. */
class StarterTest {

    private static final String CLASS_PATH = System.getProperty("java.class.path");

    @TempDir
    Path folder;

    @Test
    void doesNotMakeAWebApplication() {
        assertThat(WebApplicationType.deduce()).isEqualTo(WebApplicationType.NONE);
    }

    @Test
    void runsAfterAotProcessingAndExitsByItself() throws Exception {
        try (FakeProvider fake = FakeProvider.start()) {
            fake.respond(request -> request.toolResults().isEmpty()
                    ? Reply.toolCall("lookup", "{\"id\":\"42\"}")
                    : Reply.text(request.toolResults().get(0).content()));
            String[] properties = {
                "--spring.main.banner-mode=off",
                "--chai.agent.model=fake:m",
                "--chai.agents.order-desk.tools=lookup",
                "--chai.store.type=memory",
                "--chai.agents.other.max-steps=1",
                "--chai.providers.fake.base-url=" + fake.baseUrl()
            };
            processAheadOfTime(properties);

            assertThat(run("-Dspring.aot.enabled=true", properties)).contains("Answer: order 42 has shipped");
        }
    }

    @Test
    void runsAToolWithNoneOfTheOptionalLibraries() throws Exception {
        assertThat(CLASS_PATH.split(File.pathSeparator))
                .extracting(entry -> Path.of(entry).getFileName().toString())
                .anyMatch(jar -> jar.startsWith("spring-webflux"))
                .noneMatch(jar -> jar.matches(
                        "(mcp|spring-ai|spring-jdbc|spring-tx|spring-security|jakarta.validation|hibernate-validator"
                                + "|spring-boot-actuator|spring-boot-health|micrometer-tracing|opentelemetry)-.*"));
        try (FakeProvider fake = FakeProvider.start()) {
            fake.script(Reply.toolCall("lookup", "{\"id\":\"42\"}"), Reply.text("soon"));

            assertThat(run(
                            "-Dspring.main.banner-mode=off",
                            "--chai.agent.model=fake:m",
                            "--chai.agents.order-desk.tools=*",
                            "--chai.store.type=memory",
                            "--chai.providers.fake.base-url=" + fake.baseUrl()))
                    .contains("Answer: soon");
            assertThat(fake.awaitRequest(1).toolResults().get(0).content()).isEqualTo("order 42 has shipped");
        }
    }

    @Test
    void namesTheLibraryThatAnMcpServerNeeds() {
        SpringApplication application = new SpringApplication(CommandLineApplication.class);

        assertThatThrownBy(() -> application.run(
                        "--spring.main.banner-mode=off",
                        "--spring.main.lazy-initialization=true",
                        "--logging.level.root=off",
                        "--chai.mcp.servers.files.command=files"))
                .rootCause()
                .hasMessageContainingAll("chai.mcp.servers", "io.modelcontextprotocol.sdk:mcp");
    }

    @Test
    void reportsAMisplacedKeyWithoutPrintingIt() throws Exception {
        Path logging = Files.writeString(folder.resolve("logback.xml"), """
                <configuration>
                  <include resource="org/springframework/boot/logging/logback/base.xml"/>
                </configuration>""");

        assertThat(run(
                        "-Dlogging.config=" + logging,
                        "--logging.file.path=" + folder,
                        "--chai.providers.openai.key=sk-secret"))
                .contains("APPLICATION FAILED TO START", "chai.providers.openai.key is not a property", "api-key")
                .doesNotContain("sk-secret");
    }

    private void processAheadOfTime(String[] properties) throws Exception {
        Settings settings = Settings.builder()
                .sourceOutput(folder.resolve("sources"))
                .resourceOutput(folder.resolve("resources"))
                .classOutput(folder.resolve("classes"))
                .groupId("test")
                .artifactId("test")
                .build();
        new SpringApplicationAotProcessor(CommandLineApplication.class, settings, properties).process();
        List<String> javac = new ArrayList<>(List.of("-proc:none", "-nowarn", "-cp", classPath()));
        javac.addAll(List.of("-d", folder.resolve("classes").toString()));
        try (Stream<Path> sources = Files.walk(folder.resolve("sources"))) {
            sources.filter(Files::isRegularFile).map(Path::toString).forEach(javac::add);
        }
        assertThat(ToolProvider.getSystemJavaCompiler().run(null, null, null, javac.toArray(String[]::new)))
                .isZero();
    }

    private String run(String option, String... properties) throws Exception {
        String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
        List<String> command = new ArrayList<>(List.of(java, "-XX:TieredStopAtLevel=1", option, "-cp", classPath()));
        command.add(CommandLineApplication.class.getName());
        command.addAll(List.of(properties));
        Path output = folder.resolve("output");
        Process process = new ProcessBuilder(command)
                .redirectErrorStream(true)
                .redirectOutput(output.toFile())
                .start();
        try {
            assertThat(process.waitFor(2, TimeUnit.MINUTES)).as("exited").isTrue();
            return Files.readString(output);
        } finally {
            process.destroyForcibly();
        }
    }

    private String classPath() {
        return folder.resolve("classes") + File.pathSeparator + CLASS_PATH;
    }
}
