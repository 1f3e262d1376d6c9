package dev.chai.autoconfigure;

import dev.chai.test.FakeProvider;
import java.net.URI;
import java.util.stream.Stream;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;

/** An application on a real loopback server, whose agent talks to a fake provider. */
record WebApplication(ConfigurableApplicationContext context) implements AutoCloseable {

    private static final String TOMCAT = "org.springframework.boot.tomcat.autoconfigure.";

    static WebApplication start(Class<?> source, String webType, FakeProvider fake, String... properties) {
        Stream<String> common = Stream.of(
                "spring.main.web-application-type=" + webType,
                "spring.main.banner-mode=off",
                "server.address=127.0.0.1",
                "server.port=0",
                "server.shutdown=immediate",
                // Both servers are on this class path, and WebFlux is to run on Netty, as it usually does.
                "spring.autoconfigure.exclude=" + TOMCAT + "reactive.TomcatReactiveWebServerAutoConfiguration," + TOMCAT
                        + "actuate.web.server.TomcatReactiveManagementContextAutoConfiguration",
                "chai.agent.model=fake:m",
                "chai.providers.fake.base-url=" + fake.baseUrl());
        return new WebApplication(new SpringApplicationBuilder(source)
                .run(Stream.concat(common, Stream.of(properties))
                        .map(property -> "--" + property)
                        .toArray(String[]::new)));
    }

    URI uri(String path) {
        return uri("local.server.port", path);
    }

    URI uri(String portProperty, String path) {
        return URI.create("http://127.0.0.1:" + context.getEnvironment().getProperty(portProperty) + path);
    }

    @Override
    public void close() {
        context.close();
    }
}
