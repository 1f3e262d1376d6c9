package dev.chai.tool;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.chai.tool.internal.schema.JsonType;
import jakarta.validation.constraints.Max;
import jakarta.validation.constraints.NotBlank;
import jakarta.validation.constraints.Size;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.math.BigDecimal;
import java.time.Duration;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.aop.framework.ProxyFactory;

class ToolsTest {

    private static final ToolContext CONTEXT = (ToolContext) Proxy.newProxyInstance(
            ToolsTest.class.getClassLoader(),
            new Class<?>[] {ToolContext.class},
            (proxy, method, arguments) -> "run-1");

    record Item(@NotBlank String sku) {}

    static class OrderTools {
        final List<Object> calls = new ArrayList<>();

        @ChaiTool(description = "Refund an order", requiresApproval = true, maxConcurrency = 4, timeout = "1500")
        String refund(String id, ToolContext context, @Max(100) BigDecimal amount) {
            calls.add(id);
            return id + " " + amount + " " + context.runId();
        }

        @ChaiTool(name = "find", timeout = "2s", idempotent = true)
        List<Object> search(
                @ChaiParam(name = "q", description = "Words") @Size(max = 2) String[] words,
                Optional<LocalDate> since,
                @Nullable List<Item> items,
                @ChaiParam(required = false) boolean exact) {
            calls.add(words);
            return Arrays.asList(List.of(words), since, items, exact);
        }

        @ChaiTool
        void sync() throws IOException {
            throw new IOException("disk");
        }
    }

    interface Lookup<K> {
        @ChaiTool(description = "Look up")
        Object lookup(@ChaiParam(description = "The keys") @Size(min = 1) List<K> keys);
    }

    static class ItemLookup implements Lookup<Item> {
        @Override
        public Object lookup(List<Item> keys) {
            return keys.get(0).sku();
        }
    }

    abstract static class Store<T> {
        @ChaiTool
        Object save(@Size(min = 1) Map<String, T> entries) {
            return entries;
        }
    }

    static class DateStore extends Store<LocalDate> {}

    private final OrderTools orders = new OrderTools();

    @Test
    void describesMethodsInOrderOfName() {
        List<Tool> tools = Tools.from(orders);

        assertThat(tools).extracting(tool -> tool.spec().name()).containsExactly("find", "refund", "sync");
        assertThat(tools)
                .extracting(Tool::policy)
                .containsExactly(
                        new ToolPolicy(Duration.ofSeconds(2), true, false, null),
                        new ToolPolicy(Duration.ofMillis(1500), false, true, 4),
                        ToolPolicy.DEFAULT);
        assertThat(tools.get(1).spec().description()).isEqualTo("Refund an order");
        assertThat(tools.get(1).spec().inputSchema()).isEqualTo("""
                {"type":"object","properties":{"id":{"type":"string"},"amount":{"type":"number","maximum":100}},\
                "required":["id","amount"],"additionalProperties":false}""");
        assertThat(tools.get(0).spec().inputSchema())
                .contains("\"items\":{\"type\":\"string\"},\"maxItems\":2,\"description\":\"Words\"")
                .contains("\"required\":[\"q\"]");
    }

    @Test
    void bindsArgumentsAndPassesTheContext() throws Exception {
        assertThat(call(orders, "refund", "{'amount':19.90,'id':'42'}")).isEqualTo("42 19.90 run-1");
        assertThat(call(orders, "find", "{'q':['abc'],'since':null}"))
                .isEqualTo(Arrays.asList(List.of("abc"), Optional.empty(), null, false));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            refund | {'id':'42'}                            | amount: required, but missing
            refund | {'id':'42','amount':101}               | amount: must be less than or equal to 100
            refund | {'id':'42','amount':1,'context':{}}    | context: unknown field, expected only id, amount
            refund | {'id':'42','amount':1                  | not valid JSON
            find   | {'q':['a','b','c']}                    | q: size must be between 0 and 2
            find   | {'q':[],'items':[{'sku':' '}]}         | items[0].sku: must not be blank
            """)
    void neverInvokesWithBadArguments(String name, String json, String message) {
        assertThatThrownBy(() -> call(orders, name, json))
                .isInstanceOf(ToolException.class)
                .hasMessageContaining(message);
        assertThatThrownBy(() -> tool(orders, name).check(json.replace('\'', '"')))
                .hasMessageContaining(message);
        assertThat(orders.calls).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {"{}", "", "null"})
    void rethrowsTheMethodsOwnException(String noArguments) {
        assertThatThrownBy(() -> call(orders, "sync", noArguments))
                .isExactlyInstanceOf(IOException.class)
                .hasMessage("disk");
    }

    @Test
    void resolvesTheTypeVariablesOfABaseClass() throws Exception {
        assertThat(call(new DateStore(), "save", "{'entries':{'a':'2030-01-02'}}"))
                .isEqualTo(Map.of("a", LocalDate.of(2030, 1, 2)));
        assertThatThrownBy(() -> call(new DateStore(), "save", "{'entries':{}}"))
                .hasMessageContaining("entries: size must be");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void callsThroughTheProxy(boolean cglib) throws Exception {
        ProxyFactory factory = new ProxyFactory(new ItemLookup());
        factory.setProxyTargetClass(cglib);
        factory.addAdvice((MethodInterceptor) call -> "advised " + call.proceed());
        Object proxy = factory.getProxy();

        assertThat(call(proxy, "lookup", "{'keys':[{'sku':'a'}]}")).isEqualTo("advised a");
        assertThat(tool(proxy, "lookup").spec().inputSchema()).contains("The keys", "sku", "minItems");
        assertThatThrownBy(() -> call(proxy, "lookup", "{'keys':[]}")).hasMessageContaining("keys: size must be");
    }

    @Test
    void callsAPackagePrivateMethodThroughACglibProxy() throws Exception {
        assertThat(call(new ProxyFactory(orders).getProxy(), "refund", "{'id':'1','amount':2}"))
                .isEqualTo("1 2 run-1");
        assertThat(orders.calls).containsExactly("1");
    }

    @Test
    void findsToolsOnAProxyThatHasOnlyAnInterface() throws Exception {
        Object client = ProxyFactory.getProxy(Lookup.class, (MethodInterceptor) call -> call.getArguments()[0]);

        assertThat(call(client, "lookup", "{'keys':['a']}")).isEqualTo(List.of("a"));
    }

    @Test
    void fetchesTheInstanceOnlyToMakeACall() throws Exception {
        AtomicInteger fetched = new AtomicInteger();
        Tool refund = Tools.from(OrderTools.class, () -> {
                    fetched.incrementAndGet();
                    return orders;
                })
                .get(1);

        refund.check("{\"id\":\"1\",\"amount\":2}");
        assertThat(fetched).hasValue(0);
        refund.call("{\"id\":\"1\",\"amount\":2}", CONTEXT);
        assertThat(orders.calls).containsExactly("1");
        assertThat(Tools.from(String.class, () -> "")).isEmpty();
    }

    @Test
    void isEqualByBeanAndMethod() {
        assertThat(tool(orders, "find"))
                .isEqualTo(tool(orders, "find"))
                .hasSameHashCodeAs(tool(orders, "find"))
                .isNotEqualTo(tool(orders, "sync"))
                .isNotEqualTo(tool(new OrderTools(), "find"));
    }

    @Test
    void makesAToolInCode() throws Exception {
        ToolPolicy policy = new ToolPolicy(null, false, true, 1);
        Tool tool =
                Tools.of("stock", "Stock level", Item.class, policy, (item, context) -> item.sku() + context.runId());

        assertThat(tool.call("{\"sku\":\"a\"}", CONTEXT)).isEqualTo("arun-1");
        assertThat(tool.policy()).isEqualTo(policy);
        assertThat(tool.spec().inputSchema()).isEqualTo(JsonType.of(Item.class).schema());
        assertThatThrownBy(() -> tool.check("")).hasMessageContaining("sku: required");
    }

    private static Tool tool(Object bean, String name) {
        return Tools.from(bean).stream()
                .filter(tool -> tool.spec().name().equals(name))
                .findFirst()
                .orElseThrow();
    }

    private static Object call(Object bean, String name, String json) throws Exception {
        return tool(bean, name).call(json.replace('\'', '"'), CONTEXT);
    }
}
