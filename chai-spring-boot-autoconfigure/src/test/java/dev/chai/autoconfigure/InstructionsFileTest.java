package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.agent.Agent;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class InstructionsFileTest extends ContextTest {

    @TempDir
    Path folder;

    @ParameterizedTest
    @ValueSource(strings = {"", " \r\n\t\n", "\uFEFF\n"})
    void aFileWithNoTextStopsStartUp(String content) throws IOException {
        String file = write(content);

        app("chai.agent: {model: 'fake:m', instructions-file: '" + file + "'}")
                .run(context -> assertReport(context).contains("chai.agent.instructions-file", file, "is empty"));
        app("chai.agents.a: {model: 'fake:m', instructions-file: '" + file + "'}")
                .run(context -> assertReport(context).contains("chai.agents.a.instructions-file", file, "is empty"));
    }

    @Test
    void aByteOrderMarkIsNoPartOfTheInstructions() throws IOException {
        app("chai.agent: {model: 'fake:m', instructions-file: '" + write("\uFEFFBe brief.") + "'}")
                .run(context -> assertThat(ask(context.getBean(Agent.class)).instructions())
                        .isEqualTo("Be brief."));
    }

    private String write(String content) throws IOException {
        return Files.writeString(folder.resolve("support.md"), content).toUri().toString();
    }
}
