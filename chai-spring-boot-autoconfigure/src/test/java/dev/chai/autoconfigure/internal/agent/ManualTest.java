package dev.chai.autoconfigure.internal.agent;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.source.util.JavacTask;
import dev.chai.autoconfigure.internal.properties.ChaiProperties;
import dev.chai.autoconfigure.internal.properties.StrictBinding;
import java.io.IOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.boot.env.YamlPropertySourceLoader;
import org.springframework.core.io.ByteArrayResource;
import org.springframework.mock.env.MockEnvironment;

/**
 * Holds the Markdown pages to the code. A Java block is either members of a class or the body of a method, and may use
 * the imports and names in {@code manual-context.txt}.
 */
class ManualTest {

    private static final Pattern FENCE = Pattern.compile("(?ms)^ *```(\\w*)\\R(.*?)^ *```$");
    private static final Pattern LINK = Pattern.compile("]\\((?!https?:)([^)#]*)(?:#([^)]*))?\\)");

    record Block(String place, String text) {
        @Override
        public String toString() {
            return place;
        }
    }

    @Test
    void javaCompiles() throws IOException {
        assertThat(errors(blocks("java"))).isEmpty();
    }

    @ParameterizedTest
    @MethodSource
    void yamlBinds(Block block) throws IOException {
        MockEnvironment environment = new MockEnvironment();
        new YamlPropertySourceLoader()
                .load(block.place, new ByteArrayResource(block.text.getBytes(StandardCharsets.UTF_8)))
                .forEach(environment.getPropertySources()::addFirst);

        ChaiProperties properties = StrictBinding.bind(environment);

        assertThat(AgentDefinition.all(properties))
                .flatExtracting(AgentDefinition::models)
                .allMatch(model -> model.value().contains(":"));
    }

    static List<Block> yamlBinds() throws IOException {
        return blocks("yaml");
    }

    @ParameterizedTest
    @MethodSource("pages")
    void relativeLinksLeadSomewhere(Path page) throws IOException {
        for (MatchResult link : LINK.matcher(prose(page)).results().toList()) {
            Path target = link.group(1).isEmpty() ? page : page.resolveSibling(link.group(1));
            assertThat(target).as(link.group()).exists();
            if (link.group(2) != null) {
                assertThat(anchors(target)).as(link.group()).contains(link.group(2));
            }
        }
    }

    @Test
    void aBlockThatHasDriftedIsCaught() throws IOException {
        assertThat(errors(List.of(new Block("page.md:7", "agent.ask(text);"))))
                .singleElement()
                .asString()
                .contains("page.md:7", "ask");
        assertThatThrownBy(() -> yamlBinds(new Block("page.md:9", "chai.agent.timeout: 5s")))
                .hasStackTraceContaining("chai.agent.timeout is not a property");
    }

    static List<Path> pages() throws IOException {
        try (Stream<Path> top = Files.list(Path.of(".."));
                Stream<Path> docs = Files.list(Path.of("../docs"))) {
            return Stream.concat(top, docs)
                    .filter(file -> file.toString().endsWith(".md"))
                    .sorted()
                    .toList();
        }
    }

    private static List<Block> blocks(String language) throws IOException {
        List<Block> blocks = new ArrayList<>();
        for (Path page : pages()) {
            String text = Files.readString(page);
            for (MatchResult fence : FENCE.matcher(text).results().toList()) {
                if (fence.group(1).equals(language)) {
                    long line = text.substring(0, fence.start(2)).lines().count();
                    blocks.add(new Block(page.getFileName() + ":" + line, fence.group(2)));
                }
            }
        }
        assertThat(blocks).isNotEmpty();
        return blocks;
    }

    private static String prose(Path page) throws IOException {
        return FENCE.matcher(Files.readString(page)).replaceAll("");
    }

    private static Stream<String> anchors(Path page) throws IOException {
        return prose(page)
                .lines()
                .filter(line -> line.startsWith("#"))
                .map(heading -> heading.toLowerCase(Locale.ROOT)
                        .replaceAll("^#+ |[^\\w -]", "")
                        .replace(' ', '-'));
    }

    private static List<String> errors(List<Block> blocks) throws IOException {
        String context = Files.readString(Path.of("src/test/resources/manual-context.txt"));
        List<Source> sources = new ArrayList<>();
        for (Block block : blocks) {
            String code = block.text.replaceFirst("^(import .*\\R+)+", "");
            String imports = block.text.substring(0, block.text.length() - code.length());
            String own = imports + context.replace("$NAME", "Example" + sources.size());
            Source members = new Source(block.place, own.replace("$BLOCK", code));
            var syntax = new DiagnosticCollector<JavaFileObject>();
            javac(List.of(members), syntax).parse();
            String method = "Object run() throws Exception { if (true) {\n" + code + "} return null; }";
            sources.add(
                    syntax.getDiagnostics().isEmpty()
                            ? members
                            : new Source(block.place, own.replace("$BLOCK", method)));
        }
        var problems = new DiagnosticCollector<JavaFileObject>();
        javac(sources, problems).analyze();
        return problems.getDiagnostics().stream()
                .filter(problem -> problem.getKind() == Diagnostic.Kind.ERROR)
                .map(problem -> ((Source) problem.getSource()).place + " " + problem.getMessage(Locale.ROOT))
                .toList();
    }

    private static JavacTask javac(List<Source> sources, DiagnosticCollector<JavaFileObject> problems) {
        return (JavacTask) ToolProvider.getSystemJavaCompiler()
                .getTask(null, null, problems, List.of("-proc:none"), null, sources);
    }

    private static final class Source extends SimpleJavaFileObject {
        private final String place;
        private final String code;

        Source(String place, String code) {
            super(URI.create("string:///" + place + ".java"), Kind.SOURCE);
            this.place = place;
            this.code = code;
        }

        @Override
        public CharSequence getCharContent(boolean ignoreEncodingErrors) {
            return code;
        }
    }
}
