package dev.chai.agent;

import static dev.chai.Rig.get;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.annotation.JsonFormat;
import dev.chai.Gate;
import dev.chai.Rig;
import dev.chai.View;
import dev.chai.Wire;
import dev.chai.conversation.ConversationStore;
import dev.chai.conversation.PendingApproval;
import dev.chai.model.Part;
import dev.chai.model.ToolSpec;
import dev.chai.test.Reply;
import dev.chai.tool.ChaiParam;
import dev.chai.tool.Tool;
import dev.chai.tool.ToolContext;
import dev.chai.tool.ToolPolicy;
import dev.chai.tool.Tools;
import dev.chai.tool.internal.schema.JsonType;
import java.math.BigDecimal;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.Month;
import java.time.MonthDay;
import java.time.OffsetTime;
import java.time.Period;
import java.time.Year;
import java.time.YearMonth;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.Currency;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.core.ParameterizedTypeReference;
import org.springframework.core.ResolvableType;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** What a model sends is converted where nothing is lost or guessed. JSON here has single quotes for double ones. */
class ConversionTest {

    private static final Reply DONE = Reply.text("Done.");

    @AutoClose
    final Rig rig = new Rig();

    final List<Object> ran = new CopyOnWriteArrayList<>();

    enum Status {
        SHIPPED,
        OPEN
    }

    record Search(
            String id,
            long limit,
            BigDecimal price,
            boolean exact,
            Status status,
            List<Integer> sizes,
            Optional<LocalDate> since,
            Optional<Duration> within,
            List<Filter> filters) {}

    /** Each has a field that the other's conversion would spoil. */
    sealed interface Filter {}

    record Count(long value) implements Filter {}

    record Code(String value) implements Filter {}

    record Refund(int amount) {}

    /** A tool that is known only by its schema, as an MCP server's is. */
    record Echo(ToolSpec spec) implements Tool {
        @Override
        public String call(String arguments, ToolContext context) {
            return arguments;
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            {'type':'integer'}                                  | '50'          | 50
            {'type':'integer'}                                  | '1.5'         |
            {'type':'integer'}                                  | '007'         |
            {'type':'integer'}                                  | ' 5'          |
            {'type':'integer'}                                  | true          |
            {'type':'number'}                                   | '12.50'       | 12.50
            {'type':'number'}                                   | '9,90'        |
            {'type':'number'}                                   | '1e999999999' |
            {'type':'boolean'}                                  | 'False'       | false
            {'type':'boolean'}                                  | 'yes'         |
            {'type':'boolean'}                                  | 1             |
            {'type':'string'}                                   | 42            | '42'
            {'type':'string'}                                   | 4.20          |
            {'type':'string'}                                   | true          |
            {'type':'string'}                                   | '[1]'         |
            {'type':'string'}                                   | ''            |
            {'type':['string','integer']}                       | '5'           |
            {'type':['integer','null']}                         | '5'           | 5
            {'anyOf':[{'type':'integer'},{'type':'null'}]}      | '5'           | 5
            {'anyOf':[{'type':'integer'},{}]}                   | '5'           |
            {'$ref':'#/$defs/count'}                            | '5'           | 5
            {'$ref':'#/$defs/cycle'}                            | '5'           |
            {}                                                  | '5'           |
            {'enum':['OPEN','SHIPPED']}                         | 'shipped'     | 'SHIPPED'
            {'enum':['mb','MB']}                                | 'Mb'          |
            {'type':'string','enum':['OPEN','SHIPPED']}         | 1             |
            {'enum':[1,2]}                                      | '2'           | 2
            {'type':'array','items':{'type':'integer'}}         | '[1,\\'2\\']' | [1,2]
            {'type':'array','items':{'type':'integer'}}         | '1,2'         |
            {'type':'array','items':{'type':'integer'}}         | 1             |
            {'type':'object'}                                   | '{\\'a\\':1}' | {'a':1}
            {'type':'object'}                                   | '{} {}'       |
            {'type':'object','additionalProperties':{'type':'integer'}} | {'a':'1'} | {'a':1}
            {'oneOf':[{'$ref':'#/$defs/a'},{'$ref':'#/$defs/b'}]} | {'kind':'A','n':'1'} | {'kind':'a','n':1}
            {'oneOf':[{'$ref':'#/$defs/a'},{'$ref':'#/$defs/b'}]} | {'n':'1'}   |
            {'type':'object','oneOf':[{'$ref':'#/$defs/a'},{'$ref':'#/$defs/b'}]} | {'kind':'a','n':'1'} | {'kind':'a','n':1}
            {'type':'object','oneOf':[{'required':['n']},{'required':['m']}]} | '{}' | {}
            {'allOf':[{'$ref':'#/$defs/count'}]}                | '5'           | 5
            {'oneOf':[{'$ref':'#/$defs/b'},{'$ref':'#/$defs/B'}]} | {'kind':'B','n':'1'} | {'kind':'B','n':1}
            """)
    void aValueIsConvertedOrLeftAsItIs(String schema, String sent, String converted) {
        assertThat(echoed("{'x':" + schema + "}", "{'x':" + sent + "}"))
                .isEqualTo(json("{'x':" + (converted == null ? sent : converted) + "}"));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            {'x':{'type':'integer'},'y':{'type':'integer'}} | {'x':'','y':''}           | {'x':''}
            {'y':{'type':'string','format':'date'}}         | {'y':''}                  | {}
            {'y':{'enum':['OPEN']}}                         | {'y':''}                  | {}
            {'y':{'type':'string'}}                         | {'y':''}                  |
            {'y':{'type':'string','minLength':1}}           | {'y':''}                  |
            {'x':{'type':'array'}}                          | [1]                       | {'x':[1]}
            {'x':{'type':'array'},'y':{'type':'array'}}     | [1]                       |
            {'x':{'type':'integer'}}                        | '{\\'x\\':\\'1\\'}'       | {'x':1}
            {'x':{'type':'integer'}}                        | {'x':'1'}</tool_call>     | {'x':1}
            {'x':{'type':'integer'}}                        | {'x':1}{'x':2}            |
            {'x':{'type':'integer'}}                        | {'x':1},'y':2}            |
            {'x':{'type':'integer'}}                        | {'x':1},'y':2             |
            {'x':{'type':'integer'}}                        | 'y':2,'z':{'x':1}         |
            {'x':{'type':'integer'}}                        | {'y':{'x':1}              |
            {'x':{'type':'integer'}}                        | {'x':'1','x':'2'}         |
            {'x':{'type':'integer'}}                        | { 'x' : 1.0 }             |
            {'x':{'type':'integer'}}                        | {'x':'1','z':0.10000000000000000001} | {'x':1,'z':0.10000000000000000001}
            """)
    void soAreTheArgumentsAsAWhole(String properties, String sent, String converted) {
        rig.fake.script(Reply.toolCall("echo", json(sent)), DONE);

        var result = rig.agent().tools(echo(properties)).build().generate(RunRequest.of("Go"));

        assertThat(result.messages().get(1).toolCalls())
                .extracting(Part.ToolCall::arguments)
                .containsExactly(json(converted == null ? sent : converted));
    }

    @ParameterizedTest
    @EnumSource
    void aConvertedArgumentEqualsTheOneSentAndGuardrailsSeeWhatTheToolGets(Wire wire) {
        List<String> checked = new CopyOnWriteArrayList<>();
        Agent agent = rig.agent(wire)
                .tools(Tools.of("search", "", Search.class, (search, context) -> ran.add(search)))
                .guardrail(Guardrail.of("see", Guardrail.Stage.TOOL_CALL, subject -> {
                    checked.add(subject.text());
                    return Guardrail.Verdict.pass();
                }))
                .build();
        Random random = new Random(1);
        for (int i = 0; i < 40; i++) {
            Search meant = new Search(
                    Long.toString(random.nextLong()),
                    random.nextLong(),
                    BigDecimal.valueOf(random.nextLong(), random.nextInt(6)),
                    random.nextBoolean(),
                    Status.values()[random.nextInt(2)],
                    random.ints(random.nextInt(3)).boxed().toList(),
                    Optional.empty(),
                    Optional.of(Duration.ofSeconds(random.nextInt())).filter(any -> random.nextBoolean()),
                    random.longs(random.nextInt(4))
                            .<Filter>mapToObj(n -> n % 2 == 0 ? new Count(n) : new Code(Long.toString(n)))
                            .toList());
            ObjectNode exact = JsonMapper.shared()
                    .createObjectNode()
                    .put("id", meant.id())
                    .put("limit", meant.limit())
                    .put("price", meant.price())
                    .put("exact", meant.exact())
                    .put("status", meant.status().name());
            meant.sizes().forEach(exact.putArray("sizes")::add);
            meant.within().ifPresent(within -> exact.put("within", within.toString()));
            ObjectNode sent = exact.deepCopy()
                    .put("id", Long.parseLong(meant.id()))
                    .put("since", "")
                    .put("within", meant.within().map(Duration::toString).orElse(""));
            ArrayNode exactFilters = exact.putArray("filters");
            ArrayNode sentFilters = sent.putArray("filters");
            for (Filter filter : meant.filters()) {
                if (filter instanceof Count count) {
                    exactFilters.addObject().put("type", "Count").put("value", count.value());
                    sentFilters.addObject().put("type", "count").put("value", Long.toString(count.value()));
                } else if (filter instanceof Code code) {
                    exactFilters.addObject().put("type", "Code").put("value", code.value());
                    sentFilters.addObject().put("type", "Code").put("value", Long.parseLong(code.value()));
                }
            }
            sent.put(
                    "status",
                    random.nextBoolean() ? meant.status().name() : meant.status() == Status.OPEN ? "Open" : "shipped");
            for (String field : List.of("limit", "price", "exact", "sizes")) {
                if (random.nextBoolean() || field.equals("price")) {
                    sent.put(field, exact.get(field).toString());
                }
            }
            if (random.nextBoolean()) {
                sent.put("filters", sentFilters.toString());
            }
            rig.fake.script(Reply.toolCall("search", sent.toString()), DONE);

            agent.generate("Find it");

            assertThat(ran.get(i)).isEqualTo(meant);
            assertThat(checked.get(i)).isEqualTo(exact.toString());
        }
    }

    record Maybe<T>(
            @Nullable T plain,
            @ChaiParam(description = "When") Optional<T> described) {}

    @ParameterizedTest
    @ValueSource(
            classes = {
                Duration.class,
                Period.class,
                LocalTime.class,
                LocalDateTime.class,
                LocalDate.class,
                OffsetTime.class,
                Instant.class,
                Year.class,
                YearMonth.class,
                MonthDay.class,
                Month.class,
                ZoneId.class,
                ZoneOffset.class,
                Currency.class,
                Locale.class,
                URI.class,
                UUID.class,
                Path.class,
                byte[].class,
                Character.class,
                Boolean.class,
                BigDecimal.class,
                Status.class,
                int[].class,
                Map.class,
                Refund.class
            })
    void anEmptyStringIsAbsentForEveryTypeButString(Class<?> type) {
        JsonType<Object> maybe = JsonType.of(
                ResolvableType.forClassWithGenerics(Maybe.class, type).getType());
        String sent = json("{'plain':'','described':''}");
        rig.fake.script(Reply.toolCall("echo", sent), DONE);

        rig.agent()
                .tools(new Echo(new ToolSpec("echo", "", maybe.schema())))
                .build()
                .generate("Go");

        assertThat(rig.results(1)).containsExactly("{}");
        assertThat(maybe.readAnswer(sent)).isEqualTo(new Maybe<>(null, Optional.empty()));
    }

    record Booking(
            Duration length,
            @JsonFormat(pattern = "dd/MM/yyyy") @Nullable LocalDate day,
            OptionalInt seats,
            @Nullable String note) {}

    @Test
    void butItStaysWhereItIsRequiredOrAString() {
        String sent = json("{'length':'%s','day':'','seats':'','note':''}");
        rig.fake.script(
                Reply.toolCall("book", sent.formatted("")), Reply.toolCall("book", sent.formatted("PT1H")), DONE);

        rig.agent()
                .tools(Tools.of("book", "", Booking.class, (it, context) -> ran.add(it)))
                .build()
                .generate("Go");

        assertThat(rig.results(1).get(0)).contains("length: expected an ISO 8601 duration");
        assertThat(ran).containsExactly(new Booking(Duration.ofHours(1), null, OptionalInt.empty(), ""));
    }

    @Test
    void aPersonApprovesTheConvertedCallAndTheConversationKeepsIt() {
        // The store tells expiry by the real time.
        rig.clock.advanceTimeTo(Instant.now());
        try (ConversationStore store = ConversationStore.inMemory(1 << 20, ConversationStore.Settings.DEFAULT)) {
            Tool refund = Tools.of(
                    "refund", "", Refund.class, new ToolPolicy(null, false, true, null), (it, context) -> ran.add(it));
            Agent agent = rig.agent().store(store).tools(refund).build();
            rig.fake.script(Reply.toolCall("refund", json("{'amount':'50'}")), DONE);

            var paused = agent.generate(RunRequest.of("Refund me").conversation("c"));
            PendingApproval pending = paused.pendingApprovals().get(0);
            agent.resume(paused.runId(), Decision.approve(pending.callId(), "ann"));

            assertThat(pending.arguments()).isEqualTo(json("{'amount':50}"));
            assertThat(ran).containsExactly(new Refund(50));
            assertThat(rig.fake.awaitRequest(1).json().findValue("arguments").asString())
                    .isEqualTo(pending.arguments());
        }
    }

    @Test
    void theSameCallWithOtherQuotesIsARepeat() throws Exception {
        Gate slow = Gate.stubborn("pay");
        rig.fake.script(
                Reply.toolCall("pay", json("{'amount':50}")), Reply.toolCall("pay", json("{'amount':'50'}")), DONE);
        Tool pay = Tools.of("pay", "", Refund.class, (it, context) -> slow.call("{}", context));
        var run = View.ASYNC.start(rig.agent().tools(pay).build(), "Pay");
        slow.awaitCall(0);
        rig.pass(30_000);
        rig.awaitEvent(RunEvent.ToolStarted.class, 1);

        slow.awaitCall(0).finish("paid");

        get(run);
        assertThat(rig.results(2)).containsExactly("paid");
        assertThat(slow.calls).hasSize(1);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '~', textBlock = """
            {'amount':'50'}                                             | true
            Here is the 5' refund: {'amount':50}. Anything else?        | true
            By {policy} [1], ```json {'amount':50} ```                  | true
            For {'type':'object'} it is {'amount':50}                   | true
            {'amount':50}, I repeat, { 'amount': 50 }                   | true
            Either {'amount':50} or {'amount':60}                       | false
            First {'amount':50}, but really {'amount':6                 | false
            So {'refund':{'amount':50}}                                 | false
            So {'refund':{'amount':50}                                  | false
            So {'amount':50},'currency':'EUR'}                          | false
            So {'amount':50}, 'currency': 'EUR'                         | false
            Fifty.                                                      | false
            """)
    void aTypedAnswerIsTheOneValueThatFits(String answer, boolean binds) {
        rig.fake.script(Reply.text(json(answer)), Reply.json(new Refund(1)));

        Refund refund = rig.agent()
                .build()
                .generate(RunRequest.of("How much?"), Refund.class)
                .output();

        assertThat(refund.amount()).isEqualTo(binds ? 50 : 1);
    }

    @Test
    void aListMayBeBareButProsesOwnBracketsAreNone() {
        Agent agent = rig.agent().build();
        var list = new ParameterizedTypeReference<List<String>>() {};
        for (String answer : List.of(
                "[7]",
                "They are ['7'].",
                "```json\n[7]\n```",
                "```json\n  [7] \n```",
                "As [1] says:\n[7]\n- [ ] Check")) {
            rig.fake.script(Reply.text(json(answer)));
            assertThat(agent.generate(RunRequest.of("Which?"), list).output())
                    .as(answer)
                    .containsExactly("7");
        }
        rig.fake.script(Reply.text("None, see [1]."), Reply.text("[]"));
        assertThat(agent.generate(RunRequest.of("Which?"), list).output()).isEmpty();
    }

    private String echoed(String properties, String arguments) {
        rig.fake.script(Reply.toolCall("echo", json(arguments)), DONE);
        rig.agent().tools(echo(properties)).build().generate("Go");
        return rig.results(1).get(0);
    }

    private static Tool echo(String properties) {
        String kind = "{'type':'object','properties':{'kind':{'const':'%s'},'n':{'type':'%s'}}}";
        String definitions =
                "{'count':{'type':'integer'},'cycle':{'$ref':'#/$defs/cycle'},'a':" + kind.formatted("a", "integer")
                        + ",'B':" + kind.formatted("B", "integer") + ",'b':" + kind.formatted("b", "string") + "}";
        return new Echo(new ToolSpec(
                "echo",
                "",
                json("{'type':'object','required':['x'],'properties':" + properties + ",'$defs':" + definitions
                        + "}")));
    }

    private static String json(String singleQuoted) {
        return singleQuoted.replace('\'', '"');
    }
}
