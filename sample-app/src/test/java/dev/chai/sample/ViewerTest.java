package dev.chai.sample;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import com.microsoft.playwright.Dialog;
import com.microsoft.playwright.Route;
import dev.chai.agent.Agent;
import dev.chai.agent.AgentError;
import dev.chai.agent.RunEvent;
import dev.chai.agent.RunRequest;
import dev.chai.test.Reply;
import dev.chai.tool.ChaiTool;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.context.annotation.Import;

/** The run viewer, on real runs where a run can make the trace, with content recorded and cancelling allowed. */
@SpringBootTest(
        webEnvironment = SpringBootTest.WebEnvironment.RANDOM_PORT,
        properties = {
            "chai.agent.model-timeout=60s",
            "chai.agents.guest.tools=lookupOrder,markup,stubborn",
            "chai.traces.include-content=true",
            "management.endpoint.chai.access=unrestricted"
        })
@Import(ViewerTest.Tools.class)
class ViewerTest extends BrowserTest {

    static class Tools {
        static final Semaphore gate = new Semaphore(0);

        @ChaiTool(description = "Returns markup")
        String markup() {
            return MARKUP;
        }

        @ChaiTool(description = "Ignores its interrupt", timeout = "1s")
        String stubborn() {
            gate.acquireUninterruptibly();
            return "late";
        }
    }

    @Autowired
    @Qualifier("guest")
    private Agent agent;

    @Test
    void explainsARunFromItsIdAndShowsWhatIsStillStuck() {
        model.script(
                Reply.rateLimited(Duration.ofMillis(400)),
                Reply.toolCall("stubborn", "{}").andToolCall("lookupOrder", "{\"id\":\"42\"}"),
                Reply.text("It ", "has ", "shipped.").drip(Duration.ofMillis(80)));
        String runId = agent.stream(new Question("Where is it?").askedBy("guest"))
                .blockLast()
                .runId();
        try {
            page.navigate("/actuator/chaiui");
            expect("#view .finding").containsText("stubborn is still stuck");
            screenshots("list");
            page.keyboard().press("/");
            page.keyboard().insertText("WARN [" + "a".repeat(32) + "] run " + runId + " is slow");
            page.keyboard().press("Enter");

            expect(".finding h2").hasText(new String[] {
                "stubborn is still stuck",
                "stubborn hit the tool-timeout of 1 s",
                "1 model attempt failed and was retried"
            });
            expect(".finding > .stack mark").containsText("Tools.stubborn(ViewerTest.java:");
            expect(".lane small:has-text('HTTP 429')").containsText("backoff 400 ms");
            expect(".bar.wait").hasCount(2);
            expect(".track .deadline").hasCount(1);
            expect("text=Cancel run").hasCount(0);
            screenshots("stuck");
            page.keyboard().press("j");
            page.keyboard().press("Enter");
        } finally {
            Tools.gate.release();
        }

        expect(".waterfall").containsText("ended late");
        expect("text=still stuck").hasCount(0);
        expect("details[open] > [data-kind=run]").isFocused();
    }

    @Test
    void bothPagesShowMarkupAsText() {
        model.script(Reply.toolCall("markup", "{}").andToolCall(MARKUP, "{}"), Reply.text(MARKUP));
        page.navigate("/");
        say(MARKUP);
        expect(".question, .reply[aria-busy=false] .text").hasText(new String[] {MARKUP, MARKUP});
        expect("img, #injected").hasCount(0);

        page.navigate(page.getAttribute(".trace", "href"));

        expect("dt:text-is('input') + dd").hasText(MARKUP);
        expect(page.locator("details:has(> summary b:text-is('markup')) dt:text-is('result') + dd"))
                .containsText(MARKUP);
        expect(".finding h2").hasText(MARKUP + " failed");
        expect("img, #injected").hasCount(0);
    }

    @Test
    void namesTheDeadlineOfAFailedRunAndFiltersTheList() {
        model.script(Reply.hang());
        String runId = catchThrowableOfType(
                        AgentError.class,
                        () -> agent.generate(RunRequest.of("Hello").modelTimeout(Duration.ofMillis(300))))
                .runId();
        page.navigate("/actuator/chaiui#agent=nobody");
        expect(".empty").hasText("No run matches these filters.");

        page.selectOption("[name=agent]", "guest");
        expect("table").isVisible();
        page.selectOption("[name=status]", "failed");
        expect("td.id").hasText(runId);
        page.click("td.id a");

        expect(".finding h2").hasText("The run failed: it hit the model-timeout of 300 ms");
        screenshots("model-timeout");
        page.keyboard().press("Escape");
        expect("[name=status]").hasValue("failed");
    }

    @Test
    void listsANewRunAndCancelsIt() {
        page.navigate("/actuator/chaiui#status=running");
        expect(".empty").hasText("No run matches these filters.");
        model.script(Reply.hang());
        var last = agent.stream("Hello").onErrorComplete().last().toFuture();
        page.onDialog(Dialog::accept);

        page.click("td.id a");
        expect("#view .finding").containsText("waiting for demo:scripted");
        page.click("text=Cancel run");

        expect(".title .badge").hasText("cancelled");
        assertThat(last.join()).isInstanceOf(RunEvent.RunCancelled.class);
        model.awaitRequest(0).awaitClientClose();
    }

    @Test
    void compressesAPauseAndKeepsWhatItDoesNotKnow() {
        page.route(
                "**/actuator/chai/resumed",
                route -> route.fulfill(
                        new Route.FulfillOptions().setPath(Path.of("src/test/resources/resumed-run.json"))));
        page.navigate("/actuator/chaiui#run=resumed");

        expect("[data-kind=pause]").containsText("refund approved by supervisor");
        expect("[data-kind=pause] .took").hasText("3 days");
        assertThat(page.locator(".bar.pause").boundingBox().width)
                .isLessThan(page.locator(".bar.tool").boundingBox().width);
        expect("text=child run").hasAttribute("href", "#run=child");
        expect(".facts a[href='#run=parent']").isVisible();
        expect("[data-kind=guardrail]").containsText("input · pass");
        expect("text=Cancel run").hasCount(0);
        page.click("summary:has-text('cache_warmed')");
        expect("dt:text-is('shelf') + dd").isVisible();
        screenshots("resumed");
    }

    @Test
    void compressesWhatHappenedOnAnotherInstance() {
        page.route("**/actuator/chai/moved", route -> route.fulfill(new Route.FulfillOptions().setBody("""
                {"runId": "moved", "agent": "support", "status": "completed", "startedAt": "2027-01-01T09:00:00Z",
                 "durationMs": 9000100, "entries": [
                  {"type": "run_resumed", "atMs": 9000000},
                  {"type": "tool_started", "atMs": 9000001, "step": 1, "tool": "refund", "callId": "call_1"},
                  {"type": "tool_completed", "atMs": 9000099, "step": 1, "tool": "refund", "callId": "call_1"},
                  {"type": "run_completed", "atMs": 9000100}]}
                """)));
        page.navigate("/actuator/chaiui#run=moved");

        expect("[data-kind=pause]").containsText("Earlier, not traced here");
        assertThat(page.locator(".bar.pause").boundingBox().width)
                .isLessThan(page.locator(".bar.tool").boundingBox().width);
    }

    @Test
    void saysWhatItCannotShow() {
        page.navigate("/actuator/chaiui#run=nope");
        expect("#view h2").hasText("Run nope is not known here");

        page.route("**/actuator/chai/nope", route -> route.fulfill(new Route.FulfillOptions().setStatus(403)));
        expect("#problem").containsText("Cannot read the chai endpoint: HTTP 403");

        String unexposed = page.request().get("/actuator/chaiui").text().replace("\"./chai\"", "\"\"");
        page.route(
                "**/actuator/chaiui",
                route -> route.fulfill(
                        new Route.FulfillOptions().setContentType("text/html").setBody(unexposed)));
        page.reload();
        expect("#view h2").hasText("The chai endpoint is not exposed");
    }
}
