package dev.chai.autoconfigure;

import ch.qos.logback.classic.LoggerContext;
import java.beans.Introspector;
import java.io.IOException;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.lang.ref.WeakReference;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import java.util.function.Consumer;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import javax.management.ObjectName;
import org.slf4j.LoggerFactory;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.core.env.Environment;
import org.springframework.test.util.ReflectionTestUtils;
import org.springframework.util.ConcurrentReferenceHashMap;

/** Restarts an application as devtools does, and prints how many of its class loaders stay. */
final class Restarts {

    static final int COUNT = 6;

    private static final String PACKAGE = "dev.chai.restarted.";

    private Restarts() {}

    public static void main(String[] arguments) throws Exception {
        // Boot's logging hook keeps the loader of the first start. This one loads nothing of Chai.
        new SpringApplicationBuilder(Object.class)
                .web(WebApplicationType.NONE)
                .run()
                .close();
        List<WeakReference<ClassLoader>> loaders = new ArrayList<>();
        for (int i = 0; i < COUNT; i++) {
            loaders.add(startAndStop(arguments[0]));
        }
        clearSpringsCaches();
        Introspector.flushCaches();
        // Boot's shared converter keeps the loader under which it first made its property editors.
        ReflectionTestUtils.setField(
                Class.forName("org.springframework.boot.context.properties.bind.BindConverter"),
                "sharedInstance",
                null);
        // Boot gives Logback the environment of the latest start, until the next one replaces it.
        ((LoggerContext) LoggerFactory.getILoggerFactory()).removeObject(Environment.class.getName());
        // The threads of a closed context end soon after it. The idle ones that Chai shares stay for longer than this.
        long deadline = System.nanoTime() + Duration.ofSeconds(15).toNanos();
        while (System.nanoTime() < deadline && loaders.stream().anyMatch(loader -> !loader.refersTo(null))) {
            System.gc();
        }
        System.out.println("Loaders held: "
                + loaders.stream().filter(loader -> !loader.refersTo(null)).count());
        System.exit(0);
    }

    @SuppressWarnings("unchecked")
    private static WeakReference<ClassLoader> startAndStop(String url) throws Exception {
        ClassLoader loader = new RestartLoader();
        var application = (Consumer<String>)
                loader.loadClass(PACKAGE + "RestartedShop").getConstructor().newInstance();
        FutureTask<Void> run = new FutureTask<>(() -> application.accept(url), null);
        Thread thread = new Thread(run, "restartedMain");
        thread.setContextClassLoader(loader);
        thread.start();
        run.get();
        return new WeakReference<>(loader);
    }

    /** Devtools clears some of Spring's soft caches, and leaves the others to a full heap. None of Chai's is touched. */
    private static void clearSpringsCaches() throws Exception {
        String loaded = (String) ManagementFactory.getPlatformMBeanServer()
                .invoke(
                        new ObjectName("com.sun.management:type=DiagnosticCommand"),
                        "vmClassHierarchy",
                        new Object[] {null},
                        new String[] {String[].class.getName()});
        for (MatchResult name : Pattern.compile("org\\.springframework\\.[\\w.$]+")
                .matcher(loaded)
                .results()
                .toList()) {
            try {
                for (Field field : Class.forName(name.group(), false, Restarts.class.getClassLoader())
                        .getDeclaredFields()) {
                    if (Modifier.isStatic(field.getModifiers()) && Map.class.isAssignableFrom(field.getType())) {
                        field.setAccessible(true);
                        if (field.get(null) instanceof ConcurrentReferenceHashMap<?, ?> cache) {
                            cache.clear();
                        }
                    }
                }
            } catch (ClassNotFoundException | LinkageError e) {
                // A lambda, or a class for a library that is not here. Neither has a cache in use.
            }
        }
    }

    /** Defines the application's classes itself, and leaves Chai's and all others to its parent. */
    private static final class RestartLoader extends ClassLoader {

        RestartLoader() {
            super(Restarts.class.getClassLoader());
        }

        @Override
        protected synchronized Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            Class<?> known = findLoadedClass(name);
            if (known != null || !name.startsWith(PACKAGE)) {
                return known != null ? known : super.loadClass(name, resolve);
            }
            try (InputStream file = getResourceAsStream(name.replace('.', '/') + ".class")) {
                if (file == null) {
                    throw new ClassNotFoundException(name);
                }
                byte[] code = file.readAllBytes();
                return defineClass(name, code, 0, code.length);
            } catch (IOException e) {
                throw new ClassNotFoundException(name, e);
            }
        }
    }
}
