package dev.chai.sample;

import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.http.HttpStatus;
import org.springframework.security.authorization.AuthorizationDecision;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.core.userdetails.UserDetailsService;
import org.springframework.security.provisioning.InMemoryUserDetailsManager;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.authentication.HttpStatusEntryPoint;
import org.springframework.security.web.authentication.logout.HttpStatusReturningLogoutSuccessHandler;

@Configuration(proxyBeanMethods = false)
class Security {

    /** Demo accounts, whose password is on the page. Put your own sign-in here; Chai needs only the user's name. */
    @Bean
    UserDetailsService accounts() {
        return new InMemoryUserDetailsManager(
                User.withUsername("retail-customer").password("{noop}tea").build(),
                User.withUsername("trade-customer").password("{noop}tea").build());
    }

    @Bean
    SecurityFilterChain access(HttpSecurity http, OwnTraces traces) {
        return http.authorizeHttpRequests(requests -> {
                    requests.requestMatchers("/", "/index.html", "/chat.*", "/chat/**", "/error")
                            .permitAll();
                    requests.requestMatchers("/actuator/health", "/actuator/chai", "/actuator/chaiui")
                            .permitAll();
                    requests.requestMatchers("/actuator/chai/{runId}")
                            .access((user, request) -> new AuthorizationDecision(traces.mayOpen(
                                    request.getVariables().getOrDefault("runId", ""),
                                    request.getRequest().getUserPrincipal())));
                    requests.anyRequest().authenticated();
                })
                // The guests' endpoints ignore the session, so a forged request gains nothing there.
                .csrf(csrf -> csrf.spa().ignoringRequestMatchers("/chat/**"))
                // The page signs in and out with fetch, and wants statuses rather than redirects.
                .formLogin(login -> login.loginPage("/")
                        .loginProcessingUrl("/login")
                        .successHandler((request, response, user) -> response.setStatus(204))
                        .failureHandler((request, response, failure) -> response.setStatus(401)))
                .logout(logout -> logout.logoutSuccessHandler(new HttpStatusReturningLogoutSuccessHandler()))
                .exceptionHandling(
                        errors -> errors.authenticationEntryPoint(new HttpStatusEntryPoint(HttpStatus.UNAUTHORIZED)))
                .requestCache(cache -> cache.disable())
                .build();
    }
}
