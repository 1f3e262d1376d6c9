package dev.chai.tool;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.aop.framework.ProxyFactory;

/** Mistakes are compiled here, since several depend on compiler flags or on types that Chai does not have. */
class ToolDeclarationTest {

    private static final String CLASS_PATH = System.getProperty("java.class.path");

    @TempDir
    Path folder;

    static class Sealed implements Runnable {
        @ChaiTool
        public final void ping() {}

        @Override
        public void run() {}
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            @ChaiTool(name = "a b") void m() {}                          | Tool name "a b"
            @ChaiTool private void m() {}                                | Remove "private"
            @ChaiTool static void m() {}                                 | Remove "static"
            @ChaiTool(timeout = "soon") void m() {}                      | Write it as 2s
            @ChaiTool(timeout = "0s") void m() {}                        | more than zero
            @ChaiTool(maxConcurrency = -1) void m() {}                   | at least 1
            @ChaiTool void m() {} @ChaiTool void m(int a) {}             | @ChaiTool(name = ...)
            @ChaiTool void m(int a, @ChaiParam(name = "a") int b) {}     | two parameters are named "a"
            @ChaiTool void m(@ChaiParam(required = false) int a) {}      | Declare it as Integer
            @ChaiTool void m(java.util.List<Thread> a) {}                | "a": java.lang.Thread cannot be read
            @ChaiTool Flux<String> m() { return null; }                  | a Flux cannot be a result
            @ChaiTool Mono<Flux<String>> m() { return null; }            | a Flux cannot be a result
            @ChaiTool java.util.concurrent.Future<?> m() { return null; } | a Future cannot be a result
            @ChaiTool void m(kotlin.coroutines.Continuation c) {}        | Remove "suspend"
            @ChaiTool void m(org.springframework.ai.chat.model.ToolContext c) {} | Import dev.chai.tool.ToolContext
            @ChaiTool void m(@org.springframework.ai.tool.annotation.ToolParam int a) {} | Use dev.chai.tool.ChaiParam
            """)
    void namesTheMethodAndTheFix(String members, String fix) throws Exception {
        compile(members, "-parameters");
        try (URLClassLoader loader = loader(getClass().getClassLoader(), Stream.empty())) {
            Object bean = loader.loadClass("Bean").getConstructor().newInstance();

            assertThatIllegalArgumentException()
                    .isThrownBy(() -> Tools.from(bean))
                    .withMessageContainingAll("@ChaiTool Bean.m:", fix);
        }
    }

    @Test
    void needsParameterNames() throws Exception {
        compile("@ChaiTool void m(String id) {}", "-g");
        try (URLClassLoader loader = loader(getClass().getClassLoader(), Stream.empty())) {
            Class<?> type = loader.loadClass("Bean");

            assertThatIllegalArgumentException()
                    .isThrownBy(() -> Tools.from(type, Object::new))
                    .withMessageContainingAll("Bean.m", "-parameters");
        }
    }

    @ParameterizedTest
    @CsvSource({"true, Remove \"final\"", "false, none of its interfaces"})
    void refusesAMethodThatTheProxyCannotReach(boolean cglib, String fix) {
        ProxyFactory factory = new ProxyFactory(new Sealed());
        factory.setProxyTargetClass(cglib);

        assertThatIllegalArgumentException()
                .isThrownBy(() -> Tools.from(factory.getProxy()))
                .withMessageContainingAll("Sealed.ping", fix);
    }

    @Test
    void refusesAnObjectWithNoTools() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Tools.from("text"))
                .withMessageContaining("java.lang.String has no tools");
    }

    @ParameterizedTest
    @ValueSource(strings = {".*(jakarta.validation|hibernate).*", ".*hibernate.*"})
    void worksWithoutJakartaValidation(String leftOut) throws Exception {
        compile("""
                @ChaiTool int m(@jakarta.validation.constraints.Min(5) int a) { return a; }
                public Object get() {
                    try { return Tools.from(this).get(0).call("{\\"a\\":1}", null); }
                    catch (Exception e) { throw new IllegalStateException(e); }
                }""", "-parameters");
        Thread thread = Thread.currentThread();
        ClassLoader original = thread.getContextClassLoader();
        try (URLClassLoader loader = loader(
                ClassLoader.getPlatformClassLoader(),
                Stream.of(CLASS_PATH.split(File.pathSeparator)).filter(entry -> !entry.matches(leftOut)))) {
            thread.setContextClassLoader(loader);

            assertThat(((Supplier<?>) loader.loadClass("Bean").getConstructor().newInstance()).get())
                    .isEqualTo(1);
        } finally {
            thread.setContextClassLoader(original);
        }
    }

    private void compile(String members, String flag) throws Exception {
        int status = ToolProvider.getSystemJavaCompiler()
                .run(
                        null,
                        null,
                        null,
                        flag,
                        "-proc:none",
                        "-cp",
                        CLASS_PATH,
                        "-d",
                        folder.toString(),
                        source("Bean", """
                                import dev.chai.tool.*; import reactor.core.publisher.*;
                                interface Probe extends java.util.function.Supplier<Object> {
                                    default Object get() { return null; }
                                }
                                public class Bean implements Probe {""" + members + "}"),
                        source("Continuation", "package kotlin.coroutines; public interface Continuation {}"));
        assertThat(status).isZero();
    }

    private String source(String name, String code) throws Exception {
        return Files.writeString(folder.resolve(name + ".java"), code).toString();
    }

    private URLClassLoader loader(ClassLoader parent, Stream<String> entries) throws Exception {
        List<URL> urls = new ArrayList<>(List.of(folder.toUri().toURL()));
        for (String entry : entries.toList()) {
            urls.add(Path.of(entry).toUri().toURL());
        }
        return new URLClassLoader(urls.toArray(URL[]::new), parent);
    }
}
