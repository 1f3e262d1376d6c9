package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.agent.Agent;
import dev.chai.tool.ChaiTool;
import dev.chai.tool.ToolException;
import jakarta.validation.Constraint;
import jakarta.validation.ConstraintValidator;
import jakarta.validation.ConstraintValidatorContext;
import jakarta.validation.Payload;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.reflect.Proxy;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.aop.AopAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.DataSourceTransactionManagerAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.JdbcTemplateAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.boot.transaction.autoconfigure.TransactionAutoConfiguration;
import org.springframework.boot.validation.autoconfigure.ValidationAutoConfiguration;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.security.access.prepost.PreAuthorize;
import org.springframework.security.authentication.TestingAuthenticationToken;
import org.springframework.security.config.annotation.method.configuration.EnableMethodSecurity;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.transaction.annotation.Transactional;

class ProxiedToolsTest extends ContextTest {

    @Retention(RetentionPolicy.RUNTIME)
    @Constraint(validatedBy = UnusedValidator.class)
    @interface Unused {
        String message() default "is taken";

        Class<?>[] groups() default {};

        Class<? extends Payload>[] payload() default {};
    }

    record UnusedValidator(JdbcTemplate jdbc) implements ConstraintValidator<Unused, String> {
        @Override
        public boolean isValid(String text, ConstraintValidatorContext context) {
            return !notes(jdbc).contains(text);
        }
    }

    interface Notes {
        String write(@Unused String text);

        String secret();
    }

    static class NoteTools implements Notes {
        private final JdbcTemplate jdbc;

        // Taking the agent makes discovery run before this bean has a proxy.
        NoteTools(JdbcTemplate jdbc, Agent agent) {
            this.jdbc = jdbc;
            jdbc.execute("create table note(text varchar)");
        }

        @Override
        @ChaiTool
        @Transactional
        public String write(String text) {
            jdbc.update("insert into note values (?)", text);
            if (text.equals("bad")) {
                throw new ToolException("changed my mind");
            }
            return "written";
        }

        @Override
        @ChaiTool
        @PreAuthorize("hasRole('STAFF')")
        public String secret() {
            return "for "
                    + SecurityContextHolder.getContext().getAuthentication().getName();
        }
    }

    @Transactional
    static class Unreachable implements Runnable {
        Unreachable(Agent agent) {}

        @ChaiTool
        public final void ping() {}

        @Override
        public void run() {}
    }

    @EnableMethodSecurity
    static class Security {}

    @AfterEach
    void signOut() {
        SecurityContextHolder.clearContext();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void appliesTransactionsSecurityAndTheApplicationsValidator(boolean cglib) {
        proxied(cglib).withBean("notes", NoteTools.class).run(context -> {
            Agent agent = context.getBean(Agent.class);
            assertThat(Proxy.isProxyClass(context.getBean("notes").getClass())).isNotEqualTo(cglib);

            assertThat(call(agent, "write", "{\"text\":\"good\"}")).isEqualTo("written");
            assertThat(call(agent, "write", "{\"text\":\"bad\"}")).contains("changed my mind");
            assertThat(call(agent, "write", "{\"text\":\"good\"}")).contains("text: is taken");
            assertThat(notes(context.getBean(JdbcTemplate.class))).containsExactly("good");

            signIn("ann", "ROLE_STAFF");
            assertThat(call(agent, "secret", "{}")).isEqualTo("for ann");
            signIn("bob", "ROLE_GUEST");
            assertThat(call(agent, "secret", "{}")).contains("error").doesNotContain("for ");
            signOut();
            assertThat(call(agent, "secret", "{}")).contains("error").doesNotContain("for ");
        });
    }

    @ParameterizedTest
    @CsvSource({"true, Remove \"final\"", "false, none of its interfaces"})
    void refusesAMethodThatItsProxyCannotReach(boolean cglib, String fix) {
        proxied(cglib)
                .withBean(Unreachable.class)
                .run(context -> assertReport(context).contains("Unreachable.ping", fix));
    }

    private ApplicationContextRunner proxied(boolean cglib) {
        return app("chai.agent.model: fake:m\nspring.aop.proxy-target-class: " + cglib)
                .withUserConfiguration(Security.class)
                .withConfiguration(AutoConfigurations.of(
                        AopAutoConfiguration.class,
                        DataSourceAutoConfiguration.class,
                        DataSourceTransactionManagerAutoConfiguration.class,
                        JdbcTemplateAutoConfiguration.class,
                        TransactionAutoConfiguration.class,
                        ValidationAutoConfiguration.class));
    }

    private static void signIn(String user, String role) {
        SecurityContextHolder.getContext().setAuthentication(new TestingAuthenticationToken(user, "", role));
    }

    private static List<String> notes(JdbcTemplate jdbc) {
        return jdbc.queryForList("select text from note", String.class);
    }
}
