package dev.chai.sample;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.test.FakeProvider;
import dev.chai.test.ReceivedRequest;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.SpringBootTest;

/** The chat page on the scripted model, whose timeout is long here so that only a cancel can end a hanging call. */
@SpringBootTest(webEnvironment = SpringBootTest.WebEnvironment.RANDOM_PORT, properties = "chai.agent.model-timeout=60s")
class ChatPageTest extends BrowserTest {

    @Autowired
    private FakeProvider model;

    @BeforeEach
    void open() {
        page.navigate("/");
    }

    @Test
    void streamsAnswersAndToolProgressAndLinksToTheTrace() {
        say("Where is order 42?");
        expect(".reply[aria-busy=false]").containsText("Order 42 (Cast-iron teapot) is shipped.");
        page.click("text=Ask the warehouse about order 42");
        expect(".reply[aria-busy=false] .tool").hasText(new String[] {"lookupOrderdone", "askWarehousetimed out"});
        screenshots("chat");

        page = page.waitForPopup(() -> page.locator(".trace").last().click());

        expect(".finding h2").hasText("askWarehouse hit the tool-timeout of 2 s");
        expect(".finding > .stack mark").containsText("OrderTools.askWarehouse(OrderTools.java:");
        page.setViewportSize(1100, 600);
        screenshots("tool-timeout");
    }

    @Test
    void stopCancelsTheRun() {
        ReceivedRequest call = hang();

        page.click("#stop");

        expect(".problem").hasText("Stopped.");
        expect("#send").isVisible();
        call.awaitClientClose();
    }

    @Test
    void closingTheTabCancelsTheRun() {
        ReceivedRequest call = hang();

        page.close();

        call.awaitClientClose();
    }

    private ReceivedRequest hang() {
        int next = model.requestCount();
        say("Please hang");
        expect(".trace").isVisible();
        ReceivedRequest call = model.awaitRequest(next);
        assertThat(call.clientClosed()).isFalse();
        return call;
    }

    private void say(String text) {
        page.fill("#message", text);
        page.press("#message", "Enter");
    }
}
