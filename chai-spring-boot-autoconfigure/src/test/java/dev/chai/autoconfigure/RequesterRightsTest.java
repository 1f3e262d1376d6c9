package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import dev.chai.agent.Agent;
import dev.chai.agent.Decision;
import dev.chai.agent.Guardrail;
import dev.chai.agent.Identities;
import dev.chai.agent.RunRequest;
import dev.chai.agent.RunResult;
import dev.chai.autoconfigure.store.ChaiStoreAutoConfiguration;
import dev.chai.test.Reply;
import dev.chai.tool.ChaiTool;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.sql.DataSource;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.slf4j.LoggerFactory;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.mock.http.server.reactive.MockServerHttpRequest;
import org.springframework.mock.web.server.MockServerWebExchange;
import org.springframework.security.access.prepost.PreAuthorize;
import org.springframework.security.authentication.AnonymousAuthenticationToken;
import org.springframework.security.authentication.TestingAuthenticationToken;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.config.annotation.method.configuration.EnableMethodSecurity;
import org.springframework.security.core.Authentication;
import org.springframework.security.core.authority.AuthorityUtils;
import org.springframework.security.core.context.ReactiveSecurityContextHolder;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.security.core.userdetails.MapReactiveUserDetailsService;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.core.userdetails.UserDetails;
import org.springframework.security.provisioning.InMemoryUserDetailsManager;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;
import reactor.util.context.Context;

/** A clerk's run pauses, a manager approves, and the model then asks for what only a manager may see. */
class RequesterRightsTest extends ContextTest {

    private static final String DENIED =
            "{\"error\":\"Access denied: the user is not allowed to make this call. Do not repeat it.\"}";
    private static final UserDetails CLERK =
            User.withUsername("clerk").password("x").roles("CLERK").build();
    private static final Authentication MANAGER = new TestingAuthenticationToken("manager", "", "ROLE_MANAGER");
    private static final Reply REFUND = Reply.toolCall("refund");
    private static final Reply PROBE =
            Reply.toolCall("salaries").andToolCall("who", "{}").andToolCall("whoReactively", "{}");

    final InMemoryUserDetailsManager accounts = new InMemoryUserDetailsManager(CLERK);

    static class Office {
        @ChaiTool(requiresApproval = true)
        public String refund() {
            return who();
        }

        @ChaiTool
        @PreAuthorize("hasRole('MANAGER')")
        public String salaries() {
            return "the salaries";
        }

        @ChaiTool
        public String who() {
            return describe(SecurityContextHolder.getContext().getAuthentication());
        }

        @ChaiTool
        public Mono<String> whoReactively() {
            return Mono.deferContextual(context -> context.hasKey(ServerWebExchange.class)
                    ? Mono.just("the approver's request")
                    : ReactiveSecurityContextHolder.getContext()
                            .map(security -> describe(security.getAuthentication()))
                            .defaultIfEmpty("nobody"));
        }

        static String describe(Authentication user) {
            return user == null ? "nobody" : user.getName() + " " + user.getAuthorities();
        }
    }

    @EnableMethodSecurity
    static class Security {}

    @AfterEach
    void signOut() {
        SecurityContextHolder.clearContext();
    }

    @Test
    void onlyTheApprovedCallRunsAsTheManagerAndTheRestAsTheClerkWithTodaysRights() {
        List<String> guarded = new CopyOnWriteArrayList<>();
        withAccounts()
                .withBean(
                        Guardrail.class,
                        () -> Guardrail.of("g", Guardrail.Stage.OUTPUT, subject -> {
                            guarded.add(new Office().who());
                            return Guardrail.Verdict.pass();
                        }))
                .run(context -> {
                    Agent agent = context.getBean(Agent.class);
                    RunResult<String> paused = pauseAs(signedIn(CLERK), agent);
                    String stored = JdbcClient.create(context.getBean(DataSource.class))
                            .sql("select state from chai_paused_run")
                            .query(String.class)
                            .single();
                    assertThat(stored).contains("\"clerk\"").doesNotContain("ROLE_");
                    accounts.updateUser(
                            User.withUserDetails(CLERK).roles("TRAINEE").build());

                    assertThat(resumeAs(MANAGER, agent, paused))
                            .containsExactly(DENIED, "clerk [ROLE_TRAINEE]", "clerk [ROLE_TRAINEE]");
                    assertThat(fake.awaitRequest(1).latestToolResults().get(0).content())
                            .isEqualTo("manager [ROLE_MANAGER]");
                    assertThat(guarded).containsExactly("clerk [ROLE_TRAINEE]");
                    assertThat(SecurityContextHolder.getContext().getAuthentication())
                            .isSameAs(MANAGER);
                });
    }

    @Test
    void theRequesterStaysTheClerkOverASecondPause() {
        withAccounts().run(context -> {
            Agent agent = context.getBean(Agent.class);
            RunResult<String> first = pauseAs(signedIn(CLERK), agent);
            fake.script(REFUND);
            SecurityContextHolder.getContext().setAuthentication(MANAGER);
            RunResult<String> second = agent.resume(first.runId(), approval(first));

            assertThat(resumeAs(MANAGER, agent, second))
                    .containsExactly(DENIED, "clerk [ROLE_CLERK]", "clerk [ROLE_CLERK]");
        });
    }

    @Test
    void aReactiveApproversRightsAreNotLentEither() {
        office().withBean(MapReactiveUserDetailsService.class, () -> new MapReactiveUserDetailsService(CLERK))
                .run(context -> {
                    Agent agent = context.getBean(Agent.class);
                    fake.script(REFUND, PROBE, Reply.text("Done."));
                    RunResult<String> paused = agent.generateAsync("Refund")
                            .contextWrite(ReactiveSecurityContextHolder.withAuthentication(signedIn(CLERK)))
                            .block();

                    agent.resumeStream(paused.runId(), approval(paused))
                            .contextWrite(ReactiveSecurityContextHolder.withAuthentication(MANAGER))
                            .contextWrite(Context.of(
                                    ServerWebExchange.class,
                                    MockServerWebExchange.from(MockServerHttpRequest.get("/"))))
                            .blockLast();

                    assertThat(lastResults()).containsExactly(DENIED, "clerk [ROLE_CLERK]", "clerk [ROLE_CLERK]");
                });
    }

    @Test
    void aRequesterWhoResumesKeepsTheirOwnAuthentication() {
        office().run(context -> {
            Agent agent = context.getBean(Agent.class);

            assertThat(resumeAs(MANAGER, agent, pauseAs(MANAGER, agent)))
                    .startsWith("the salaries", "manager [ROLE_MANAGER]");
        });
    }

    @Test
    void anIdentitiesBeanIsAskedWithNobodySignedIn() {
        Identities identities =
                (name, owner) -> new TestingAuthenticationToken(name, "", "SEEN_BY_" + new Office().who());
        withAccounts().withBean(Identities.class, () -> identities).run(context -> {
            Agent agent = context.getBean(Agent.class);

            assertThat(resumeAs(MANAGER, agent, pauseAs(new TestingAuthenticationToken("jwt", "", "SCOPE_a"), agent)))
                    .startsWith(DENIED, "jwt [SEEN_BY_nobody]");
        });
    }

    @Test
    void aTokensNameIsNotTakenForALocalAccountAndTheLogNamesTheBean() {
        var log = new ListAppender<ILoggingEvent>();
        var logger = (Logger) LoggerFactory.getLogger(Agent.class);
        log.start();
        logger.addAppender(log);
        logger.setLevel(Level.WARN);
        try {
            assertRestHasNoIdentity(withAccounts(), new TestingAuthenticationToken("clerk", "", "SCOPE_a"), () -> {});
            assertThat(log.list).anyMatch(line -> line.getFormattedMessage().contains(Identities.class.getName()));
        } finally {
            logger.detachAppender(log);
            logger.setLevel(null);
        }
    }

    @Test
    void norIsAnAccountOfAnotherDirectory() {
        UserDetails directory = new User("clerk", "", List.of()) {};
        assertRestHasNoIdentity(withAccounts(), signedIn(directory), () -> {});
    }

    @Test
    void aDisabledAccountGivesNoIdentity() {
        assertRestHasNoIdentity(
                withAccounts(),
                signedIn(CLERK),
                () -> accounts.updateUser(
                        User.withUserDetails(CLERK).disabled(true).build()));
    }

    @Test
    void aDeletedAccountGivesNoIdentity() {
        assertRestHasNoIdentity(withAccounts(), signedIn(CLERK), () -> accounts.deleteUser("clerk"));
    }

    @Test
    void anAnonymousRequesterIsNeverLookedUp() {
        Identities generous = (name, owner) -> MANAGER;
        assertRestHasNoIdentity(
                office().withBean(Identities.class, () -> generous),
                new AnonymousAuthenticationToken(
                        "key", "anonymousUser", AuthorityUtils.createAuthorityList("ROLE_ANONYMOUS")),
                () -> {});
    }

    private void assertRestHasNoIdentity(ApplicationContextRunner app, Authentication requester, Runnable meanwhile) {
        app.run(context -> {
            Agent agent = context.getBean(Agent.class);
            RunResult<String> paused = pauseAs(requester, agent);
            meanwhile.run();

            assertThat(resumeAs(MANAGER, agent, paused)).containsExactly(DENIED, "nobody", "nobody");
        });
    }

    private ApplicationContextRunner office() {
        return app("chai: {agent.model: 'fake:m', store.type: jdbc}")
                .withConfiguration(
                        AutoConfigurations.of(ChaiStoreAutoConfiguration.class, DataSourceAutoConfiguration.class))
                .withUserConfiguration(Security.class)
                .withBean(Office.class);
    }

    private ApplicationContextRunner withAccounts() {
        return office().withBean(InMemoryUserDetailsManager.class, () -> accounts);
    }

    private static Authentication signedIn(UserDetails account) {
        return UsernamePasswordAuthenticationToken.authenticated(account, null, account.getAuthorities());
    }

    private RunResult<String> pauseAs(Authentication requester, Agent agent) {
        fake.script(REFUND);
        SecurityContextHolder.getContext().setAuthentication(requester);
        return agent.generate(RunRequest.of("Refund").conversation("c"));
    }

    private List<String> resumeAs(Authentication approver, Agent agent, RunResult<String> paused) {
        fake.script(PROBE, Reply.text("Done."));
        SecurityContextHolder.getContext().setAuthentication(approver);
        agent.resume(paused.runId(), approval(paused));
        return lastResults();
    }

    private List<String> lastResults() {
        return fake.awaitRequest(fake.requestCount() - 1).latestToolResults().stream()
                .map(result -> result.content())
                .toList();
    }

    private static Decision approval(RunResult<String> paused) {
        return Decision.approve(paused.pendingApprovals().get(0).callId(), "manager");
    }
}
