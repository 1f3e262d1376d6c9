package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.agent.Agent;
import dev.chai.agent.LimitSetter;
import dev.chai.model.Limit;
import dev.chai.model.Limits;
import java.lang.reflect.Method;
import java.time.Duration;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.beans.BeanUtils;
import org.springframework.core.Conventions;

/** Each limit has a property and a setter, named after its key, that set that limit and no other. */
class LimitPropertiesTest extends ContextTest {

    private static final int AMOUNT = 4321;

    @ParameterizedTest
    @EnumSource
    void hasAProperty(Limit limit) {
        app("chai.agent: {model: 'fake:m', " + limit.key() + ": " + AMOUNT + "}")
                .run(context -> assertOnlyChanged(limit, context.getBean(Agent.class)));
    }

    @ParameterizedTest
    @EnumSource
    void hasASetter(Limit limit) {
        String name = Conventions.attributeNameToPropertyName(limit.key());
        Method setter = BeanUtils.findDeclaredMethodWithMinimalParameters(LimitSetter.class, name);
        assertThat(setter).as("LimitSetter.%s", name).isNotNull();

        app("chai.agent.model: fake:m").run(context -> {
            Agent.Builder builder = context.getBean(Agent.Builder.class);
            setter.invoke(builder, limit.isTimeout() ? Duration.ofMillis(AMOUNT) : AMOUNT);

            assertOnlyChanged(limit, builder.build());
        });
    }

    private static void assertOnlyChanged(Limit limit, Agent agent) {
        assertThat(agent.settings().limits()).isEqualTo(Limits.DEFAULTS.with(limit, AMOUNT));
    }
}
