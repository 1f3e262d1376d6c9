package dev.chai.sample;

import static org.assertj.core.api.Assertions.assertThat;

import com.microsoft.playwright.APIResponse;
import com.microsoft.playwright.options.RequestOptions;
import dev.chai.conversation.ConversationStore;
import dev.chai.conversation.PendingApproval;
import dev.chai.test.Reply;
import java.math.BigDecimal;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.jdbc.core.simple.JdbcClient;

/** The chat page as a signed-in customer. */
class ConversationPageTest extends BrowserTest {

    private static final String RETAIL = "retail-customer";
    private static final String TRADE = "trade-customer";
    private static final Reply REFUND = Reply.toolCall("refund", new OrderTools.Refund("42", new BigDecimal("9.90")));

    @Autowired
    private ConversationStore store;

    @Autowired
    private JdbcClient db;

    @BeforeEach
    void startAfresh() {
        List.of(RETAIL, TRADE)
                .forEach(customer -> store.delete("support", customer).block());
        db.sql("update orders set refunded = null, refund_key = null").update();
        page.navigate("/");
        signIn(RETAIL);
    }

    @Test
    void remembersAcrossAReloadUntilCleared() {
        model.script(Reply.text(MARKUP), Reply.text("Second"), Reply.text("Third"));
        say("One");
        expect(".reply[aria-busy=false]").hasCount(1);

        page.reload();
        expect(".question, .text").hasText(new String[] {"One", MARKUP});
        say("Two");
        expect(".reply[aria-busy=false] .text").hasText("Second");
        page.click("#clear");
        expect(".question").hasCount(0);
        say("Three");

        expect(".reply[aria-busy=false] .text").hasText("Third");
        assertThat(model.awaitRequest(1).userTexts()).containsExactly("One", "Two");
        assertThat(model.awaitRequest(2).userTexts()).containsExactly("Three");
    }

    @Test
    void anApprovedRefundRunsOnceAndTheViewerDrawsItsPause() {
        PendingApproval call = askForRefund();
        screenshots("approval");
        say("Hello?");
        expect(".problem").containsText("still open");

        page.navigate("/actuator/chaiui#run=" + call.runId());
        expect("#view .finding").containsText("Paused for approvalrefund until");
        expect("[data-kind=pause]").containsText("waiting for a decision");
        assertThat(page.locator(".bar.pause").boundingBox().width).isGreaterThan(50);
        screenshots("paused");

        page.navigate("/");
        expect(".approval pre").hasText("{\"id\":\"42\",\"amount\":9.90}");
        assertThat(refunds()).isEmpty();
        model.script(Reply.text("Your refund is on its way."));
        page.click(".approve");

        expect(".reply[aria-busy=false]").containsText("refunddoneYour refund is on its way.");
        expect(".approval").hasCount(0);
        screenshots("approved");
        assertThat(approve(call).status()).isEqualTo(404);
        assertThat(refunds()).containsExactly("retail-customer 42 9.90");

        page.navigate(page.getAttribute(".trace", "href"));
        expect(".title .badge").hasText("completed");
        expect(".lane .label b").hasText(new String[] {
            "support", "demo:scripted", "approval_requested", "Paused", "refund", "demo:scripted"
        });
        expect("[data-kind=pause]").containsText("refund approved by retail-customer");
        screenshots("real-resumed");
    }

    @Test
    void aDenialReachesTheModelWithItsReason() {
        PendingApproval call = askForRefund();
        model.script(Reply.text("Then I will leave it."));

        page.fill(".approval input", "I am keeping it");
        page.click(".deny");

        expect("text=Then I will leave it.").isVisible();
        assertThat(model.awaitRequest(1).latestToolResults().get(0).content()).contains("I am keeping it");
        assertThat(refunds()).isEmpty();
        page.navigate("/actuator/chaiui#run=" + call.runId());
        expect("[data-kind=pause]").containsText("denied by retail-customer");
        expect(".finding h2").hasText("refund was denied, and did not run");
        screenshots("denied");
    }

    @Test
    void twoRefundsAreDecidedOneAtATime() {
        model.script(REFUND.andToolCall("refund", Map.of("id", "43", "amount", 1)), Reply.text("One of two."));
        say("Refund both");
        expect(".approval").hasCount(2);

        page.locator(".deny").first().click();

        expect(".approval pre").containsText(new String[] {"43"});
        expect("#send").isVisible();
        page.navigate(page.locator(".trace").last().getAttribute("href"));
        expect(".finding:has-text('Paused for approval') code").hasText(new String[] {"refund"});
        screenshots("half-decided");
        page.navigate("/");
        page.click(".approve");
        expect("text=One of two.").isVisible();
        assertThat(refunds()).containsExactly("retail-customer 43 1.00");
    }

    @Test
    void nobodyElseCanReadContinueOrApprove() {
        PendingApproval call = askForRefund();
        assertThat(get("/actuator/chai").text()).contains(call.runId());
        assertThat(page.request().delete("/conversation").status())
                .as("without the CSRF token")
                .isEqualTo(403);

        page.click("#signOut");
        expect("#signIn").isVisible();
        assertThat(get("/conversation").status()).isEqualTo(401);
        assertThat(approve(call).status()).isEqualTo(401);
        assertThat(get("/actuator/chai/" + call.runId()).status()).isEqualTo(401);
        assertThat(get("/actuator/chai").text()).doesNotContain(call.runId(), RETAIL);

        signIn(TRADE);
        expect(".question, .approval").hasCount(0);
        assertThat(approve(call).status()).isEqualTo(404);
        assertThat(get("/actuator/chai/" + call.runId()).status()).isEqualTo(403);
        assertThat(get("/actuator/chai?conversation=" + RETAIL).text()).doesNotContain(call.runId());
        model.script(Reply.toolCall("lookupOrder", Map.of("id", "42")), Reply.text("Delivered."));
        say("Where is order 42?");
        expect(".reply[aria-busy=false] .text").hasText("Delivered.");

        assertThat(model.awaitRequest(2).body()).contains("Darjeeling").doesNotContain("Refund 9.90");
        assertThat(store.pendingInConversation("support", RETAIL).block()).containsExactly(call);
        assertThat(refunds()).isEmpty();
    }

    private void signIn(String customer) {
        page.selectOption("[name=username]", customer);
        page.click("#signIn button");
        expect("#user").hasText(customer);
    }

    private PendingApproval askForRefund() {
        model.script(REFUND);
        say("Refund 9.90 of order 42");
        expect(".approval").isVisible();
        return store.pendingInConversation("support", RETAIL).block().get(0);
    }

    private APIResponse get(String path) {
        return page.request().get(path);
    }

    private APIResponse approve(PendingApproval call) {
        String token = page.context().cookies().stream()
                .filter(cookie -> cookie.name.equals("XSRF-TOKEN"))
                .findFirst()
                .orElseThrow()
                .value;
        return page.request()
                .post(
                        "/conversation/decisions",
                        RequestOptions.create()
                                .setHeader("X-XSRF-TOKEN", token)
                                .setData(Map.of("runId", call.runId(), "callId", call.callId(), "approved", true)));
    }

    private List<String> refunds() {
        return db.sql("select concat(customer, ' ', id, ' ', refunded) from orders where refunded is not null")
                .query(String.class)
                .list();
    }
}
