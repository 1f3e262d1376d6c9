package dev.chai.autoconfigure.actuate;

import dev.chai.agent.ActiveRuns;
import dev.chai.autoconfigure.ChaiAutoConfiguration;
import dev.chai.trace.TraceRecorder;
import java.util.Locale;
import java.util.regex.Pattern;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.actuate.autoconfigure.endpoint.PropertiesEndpointAccessResolver;
import org.springframework.boot.actuate.autoconfigure.endpoint.condition.ConditionalOnAvailableEndpoint;
import org.springframework.boot.actuate.endpoint.Access;
import org.springframework.boot.actuate.endpoint.EndpointId;
import org.springframework.boot.actuate.endpoint.SanitizingFunction;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;

/** Adds {@link ChaiEndpoint}, and keeps the providers' secrets out of actuator's other endpoints. */
@AutoConfiguration(after = ChaiAutoConfiguration.class)
@ConditionalOnClass(ConditionalOnAvailableEndpoint.class)
@ConditionalOnBean(TraceRecorder.class)
public final class ChaiEndpointAutoConfiguration {

    // These match a key in any spelling, once it is in lower case and has only its letters and digits.
    private static final Pattern SECRET = Pattern.compile(
            "chaiproviders.*(apikey|headers.*)|chai(providers|agent).*extrabody|(openai|anthropic|gemini|google)apikey");
    private static final Pattern URL = Pattern.compile("chaiproviders.*(baseurl|proxy)");

    @Bean
    @ConditionalOnMissingBean
    @ConditionalOnAvailableEndpoint
    ChaiEndpoint chaiEndpoint(
            ConfigurableListableBeanFactory beans, TraceRecorder traces, ActiveRuns runs, Environment environment) {
        Access access =
                new PropertiesEndpointAccessResolver(environment).accessFor(EndpointId.of("chai"), Access.READ_ONLY);
        return new ChaiEndpoint(new RuntimeComponents(beans), traces, runs, access == Access.UNRESTRICTED);
    }

    @Bean
    SanitizingFunction chaiSanitizingFunction() {
        return SanitizingFunction.sanitizeValue().ifMatches(data -> {
            String key = data.getKey().toLowerCase(Locale.ROOT).replaceAll("[^a-z0-9]", "");
            return SECRET.matcher(key).matches()
                    || (URL.matcher(key).matches()
                            && String.valueOf(data.getValue()).matches("(?s).*[?@].*"));
        });
    }
}
