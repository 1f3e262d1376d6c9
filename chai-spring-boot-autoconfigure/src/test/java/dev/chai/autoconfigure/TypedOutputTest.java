package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.agent.Agent;
import dev.chai.test.Reply;
import jakarta.validation.Constraint;
import jakarta.validation.ConstraintValidator;
import jakarta.validation.ConstraintValidatorContext;
import jakarta.validation.Payload;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.springframework.validation.beanvalidation.LocalValidatorFactoryBean;
import reactor.core.scheduler.Schedulers;

class TypedOutputTest extends ContextTest {

    @Retention(RetentionPolicy.RUNTIME)
    @Constraint(validatedBy = InCatalogue.class)
    @interface Known {
        String message() default "is not in the catalogue";

        Class<?>[] groups() default {};

        Class<? extends Payload>[] payload() default {};
    }

    record Catalogue(Set<String> items) {}

    record InCatalogue(Catalogue catalogue) implements ConstraintValidator<Known, String> {
        @Override
        public boolean isValid(String item, ConstraintValidatorContext context) {
            return !Schedulers.isInNonBlockingThread() && catalogue.items.contains(item);
        }
    }

    record Pick(@Known String item) {}

    @Test
    void isCheckedByTheApplicationsValidatorOffTheEventLoop() {
        app("chai.agent.model: fake:m")
                .withBean(LocalValidatorFactoryBean.class)
                .withBean(Catalogue.class, () -> new Catalogue(Set.of("tea")))
                .run(context -> {
                    fake.script(Reply.text("{\"item\":\"coffee\"}"), Reply.text("{\"item\":\"tea\"}"));

                    assertThat(context.getBean(Agent.class)
                                    .generate("Pick", Pick.class)
                                    .output())
                            .isEqualTo(new Pick("tea"));
                    assertThat(fake.awaitRequest(1).lastUserText()).contains("is not in the catalogue");
                });
    }
}
