package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.test.FakeProvider;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;

/** Where the page is served and where it finds its data. The sample's tests drive it in a browser. */
class ChaiViewerEndpointTest {

    private static final String EXPOSE = "management.endpoints.web.exposure.include=";

    @AutoClose
    private final FakeProvider fake = FakeProvider.start();

    @EnableAutoConfiguration
    static class Application {}

    @ParameterizedTest
    @CsvSource({
        "servlet,  server.servlet.context-path=/shop, local.server.port,     /shop",
        "reactive, spring.webflux.base-path=/shop,    local.server.port,     /shop",
        "servlet,  management.server.port=0,          local.management.port, ''",
        "reactive, management.server.port=0,          local.management.port, ''"
    })
    void findsItsDataWhereverActuatorIs(String webType, String setting, String port, String prefix) throws Exception {
        try (var app = WebApplication.start(
                Application.class,
                webType,
                fake,
                setting,
                port.contains("management") ? "management.server.address=127.0.0.1" : "unused=",
                EXPOSE + "chai,chaiui",
                "management.endpoints.web.base-path=/ops",
                "management.endpoints.web.path-mapping.chai=data/runs",
                "management.endpoints.web.path-mapping.chaiui=pages/runs")) {
            HttpResponse<String> page = get(app.uri(port, prefix + "/ops/pages/runs"));

            assertThat(page.headers().firstValue("Content-Type")).hasValue("text/html;charset=UTF-8");
            assertThat(page.body())
                    .startsWith("<!doctype html>")
                    .contains("default-src 'none'; script-src 'sha256-", "→")
                    .doesNotContain("{{", "unsafe-", "http://", "https://");
            assertThat(get(page.uri().resolve(endpointOf(page))).body()).contains("\"agents\"", "fake:m");
        }
    }

    @Test
    void isNotServedUnlessExposed() throws Exception {
        try (var app = WebApplication.start(Application.class, "servlet", fake, EXPOSE + "chai")) {
            assertThat(get(app.uri("/actuator/chaiui")).statusCode()).isEqualTo(404);
        }
    }

    @Test
    void knowsWhenItsDataIsNotExposed() throws Exception {
        try (var app = WebApplication.start(Application.class, "reactive", fake, EXPOSE + "chaiui")) {
            assertThat(endpointOf(get(app.uri("/actuator/chaiui")))).isEmpty();
        }
    }

    private static String endpointOf(HttpResponse<String> page) {
        Matcher endpoint = Pattern.compile("data-endpoint=\"(.*?)\"").matcher(page.body());
        assertThat(endpoint.find()).isTrue();
        return endpoint.group(1);
    }

    private static HttpResponse<String> get(URI uri) throws Exception {
        return HttpClient.newHttpClient()
                .send(HttpRequest.newBuilder(uri).build(), HttpResponse.BodyHandlers.ofString());
    }
}
