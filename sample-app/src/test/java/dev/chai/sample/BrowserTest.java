package dev.chai.sample;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.microsoft.playwright.Browser;
import com.microsoft.playwright.BrowserType;
import com.microsoft.playwright.Locator;
import com.microsoft.playwright.Page;
import com.microsoft.playwright.Playwright;
import com.microsoft.playwright.assertions.LocatorAssertions;
import com.microsoft.playwright.assertions.PlaywrightAssertions;
import com.microsoft.playwright.options.ColorScheme;
import dev.chai.test.AutoConfigureFakeProvider;
import dev.chai.test.FakeProvider;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.test.context.SpringBootTest;

/** Gives each test a page in headless Chromium, and fails it on a script error or a breach of the page's policy. */
@SpringBootTest(webEnvironment = SpringBootTest.WebEnvironment.RANDOM_PORT, properties = "chai.agent.model-timeout=60s")
@AutoConfigureFakeProvider
abstract class BrowserTest {

    static final String MARKUP = "<img src=x onerror=alert(1)><b id=injected>bold</b>";

    private static Playwright playwright;
    private static Browser browser;

    private final List<String> errors = new ArrayList<>();

    @Value("${local.server.port}")
    private int port;

    @Autowired
    FakeProvider model;

    Page page;

    @BeforeAll
    static void launch() {
        Optional<Path> chromium = chromium();
        if (chromium.isEmpty() && !Boolean.getBoolean("chai.noSkips")) {
            return;
        }
        Path executable = chromium.orElseThrow(() -> new AssertionError("No Chromium on PATH or in CHAI_CHROMIUM"));
        playwright = Playwright.create(
                new Playwright.CreateOptions().setEnv(Map.of("PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD", "1")));
        browser = playwright
                .chromium()
                .launch(new BrowserType.LaunchOptions()
                        .setExecutablePath(executable)
                        .setArgs(List.of(
                                "--disable-gpu",
                                "--disable-quic",
                                "--no-first-run",
                                "--disable-background-networking",
                                "--disable-component-update",
                                "--disable-sync")));
        PlaywrightAssertions.setDefaultAssertionTimeout(20_000);
    }

    private static Optional<Path> chromium() {
        Stream<Path> onPath = Stream.of(System.getenv("PATH").split(File.pathSeparator))
                .flatMap(folder -> Stream.of("chromium", "chromium-browser", "google-chrome")
                        .map(name -> Path.of(folder, name)));
        return Optional.ofNullable(System.getenv("CHAI_CHROMIUM"))
                .map(Path::of)
                .or(() -> onPath.filter(Files::isExecutable).findFirst());
    }

    @AfterAll
    static void quit() {
        if (playwright != null) {
            playwright.close();
            playwright = null;
        }
    }

    @BeforeEach
    void openPage() {
        assumeTrue(playwright != null, "No Chromium on PATH or in CHAI_CHROMIUM");
        page = browser.newContext(new Browser.NewContextOptions()
                        .setBaseURL("http://127.0.0.1:" + port)
                        .setViewportSize(1100, 600))
                .newPage();
        page.context().onWebError(error -> errors.add(error.error()));
        page.context().onConsoleMessage(message -> {
            if (message.text().matches("(?s).*Content.Security.Policy.*")) {
                errors.add(message.text());
            }
        });
    }

    @AfterEach
    void closePage() {
        if (page != null) {
            page.context().close();
        }
        assertThat(errors).isEmpty();
    }

    void say(String text) {
        expect("footer:not([inert]) #send").isVisible();
        page.fill("#message", text);
        page.press("#message", "Enter");
    }

    LocatorAssertions expect(String selector) {
        return expect(page.locator(selector));
    }

    static LocatorAssertions expect(Locator locator) {
        return PlaywrightAssertions.assertThat(locator);
    }

    /** Saves the page under target/screenshots in light, dark and narrow, and checks that the last still fits. */
    void screenshots(String name) {
        for (ColorScheme scheme : List.of(ColorScheme.DARK, ColorScheme.LIGHT)) {
            page.emulateMedia(new Page.EmulateMediaOptions().setColorScheme(scheme));
            screenshot(name + "-" + scheme.name().toLowerCase(Locale.ROOT));
        }
        page.setViewportSize(375, 700);
        screenshot(name + "-narrow");
        assertThat(page.evaluate("document.documentElement.scrollWidth")).isEqualTo(375);
        page.setViewportSize(1100, 600);
    }

    private void screenshot(String name) {
        page.screenshot(
                new Page.ScreenshotOptions().setFullPage(true).setPath(Path.of("target/screenshots", name + ".png")));
    }
}
