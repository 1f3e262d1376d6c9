package dev.chai.test;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;

class ThinkingBindingTest {

    private static final String ACCEPTED = "stop_reason";
    private static final String REFUSED = "bound to a different conversation";
    private static final String BETA = "thinking-binding-controls-2026-08-01";
    private static final String DROP =
            "'thinking':{'type':'adaptive','block_binding':{'prefix_mismatch_behavior':'drop_block'}},'system'";
    private static final String F = "{'name':'f','input_schema':{'type':'object'}}";
    private static final String G = "{'name':'g','input_schema':{'type':'object'}}";

    @AutoClose
    private final FakeProvider fake = FakeProvider.start()
            .respond(request -> Reply.toolCall("f", "{\"a\":1,\"b\":2}").withReasoning("Hm"));

    private final Client client = new Client(fake);
    private final List<String> history = new ArrayList<>();
    private final List<String> thoughts = new ArrayList<>();
    private String model = "claude-sonnet-5-5";

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            false | Be brief       | Be kind
            false | 'Hi'           | 'Hello'
            false | 'name':'g'     | 'name':'h'
            false | 'r0'           | 'r1'
            false | 'a':1          | 'a':3
            true  | 2000           | 3000,'tool_choice':{'type':'none'}
            true  | 'a':1,'b':2    | 'b':2,'a':1
            true  | 'Be brief'     | [{'type':'text','text':'Be brief','cache_control':{'type':'ephemeral'}}]
            true  | 'r0'           | [{'type':'text','text':'r0','cache_control':{'type':'ephemeral'}}]
            true  | 'tools':[      | 'tools':[{'name':'h','defer_loading':true,'input_schema':{'type':'object'}},
            """)
    void onlyAChangeOfContentBreaksTheBinding(boolean valid, String before, String after) throws Exception {
        steps(2);

        assertThat(body()).contains(before);
        assertThat(post(body().replace(before, after))).contains(valid ? ACCEPTED : REFUSED);
    }

    @Test
    void toolsMayChangeTheirOrder() throws Exception {
        steps(1);

        assertThat(post(body().replace(F + "," + G, G + "," + F))).contains(ACCEPTED);
    }

    @ParameterizedTest
    @CsvSource({
        "claude-haiku-5-5, true", "claude-fable-5-1, true", "claude-mythos-5-2, true", "claude-opus-6, true",
        "claude-fable-5, false", "claude-sonnet-5-20260801, false", "claude-3-7-sonnet-latest, false", "m, false"
    })
    void onlyNewerModelsBind(String name, boolean binds) throws Exception {
        model = name;
        steps(1);

        assertThat(post(body().replace("Be brief", "Be kind"))).contains(binds ? REFUSED : ACCEPTED);
    }

    @Test
    void blocksMayBeLeftOutAtEitherEndButNotInBetween() throws Exception {
        steps(3);

        assertThat(post(without(0))).contains(ACCEPTED);
        assertThat(post(without(2))).contains(ACCEPTED);
        assertThat(post(without(0, 1, 2))).contains(ACCEPTED);
        assertThat(post(without(1))).contains(REFUSED);
    }

    @Test
    void aBlockMayNotComeBackBeforeOneThatWasMadeWithoutIt() throws Exception {
        steps(1);
        step(without(0));

        assertThat(post(without(0))).contains(ACCEPTED);
        assertThat(post(body())).contains(REFUSED);
    }

    @Test
    void twoBlocksOfOneReplyFollowEachOther() throws Exception {
        fake.script(Reply.toolCall("f", "{}").withReasoning("Then").withReasoning("First"));
        steps(2);

        assertThat(post(body())).contains(ACCEPTED);
    }

    @Test
    void dropBlockForgivesAChangedPrefixButNotAnAlteredBlock() throws Exception {
        steps(1);
        String changed = body().replace("Be brief", "Be kind").replace("'system'", DROP);

        assertThat(post(changed, BETA)).contains(ACCEPTED);
        assertThat(post(changed.replace("drop_block", "error"), BETA)).contains(REFUSED);
        assertThat(post(changed.replace("'Hm'", "'Ha'"), BETA)).contains("altered");
    }

    @Test
    void blockBindingNeedsItsBetaAndThinking() throws Exception {
        model = "claude-haiku-5-5";
        String body = body().replace("'system'", DROP);

        assertThat(post(body.replace("'type':'adaptive',", ""), BETA)).contains(ACCEPTED);
        assertThat(post(body)).contains("block_binding: Extra inputs");
        assertThat(post(body.replace("adaptive", "disabled"), BETA)).contains("block_binding: Extra inputs");
    }

    private void steps(int count) throws Exception {
        for (int i = 0; i < count; i++) {
            step(body());
        }
    }

    private void step(String body) throws Exception {
        JsonNode reply = Client.json(post(body));
        assertThat(reply.path("type").stringValue()).as("%s", reply).isEqualTo("message");
        thoughts.add(reply.at("/content/0").toString().replace('"', '\''));
        history.add(Wire.ANTHROPIC.echo(reply).replace('"', '\''));
        history.add(Wire.ANTHROPIC.results(reply));
    }

    private String body() {
        return Wire.ANTHROPIC
                .body(false, history.toArray(String[]::new))
                .replace("'m'", "'" + model + "'")
                .replace(F, F + "," + G);
    }

    private String without(int... steps) {
        String body = body();
        for (int step : steps) {
            body = body.replace(thoughts.get(step) + ",", "");
        }
        return body;
    }

    private String post(String body, String... betas) throws Exception {
        return client.post("/messages", body, betas).body();
    }
}
