package dev.chai.autoconfigure;

import dev.chai.agent.Agent;
import dev.chai.trace.TraceRecorder;
import java.util.Locale;
import java.util.regex.Pattern;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.actuate.autoconfigure.endpoint.condition.ConditionalOnAvailableEndpoint;
import org.springframework.boot.actuate.endpoint.SanitizingFunction;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.annotation.Bean;

/** Adds {@link ChaiEndpoint}, and keeps the providers' secrets out of actuator's other endpoints. */
@AutoConfiguration(after = ChaiAutoConfiguration.class)
@ConditionalOnClass(ConditionalOnAvailableEndpoint.class)
@ConditionalOnBean(TraceRecorder.class)
public final class ChaiEndpointAutoConfiguration {

    // These match a key in any spelling, once it is in lower case and has only its letters and digits.
    private static final Pattern SECRET =
            Pattern.compile("chaiproviders.*(apikey|headers.*|extrabody)|(openai|anthropic|gemini|google)apikey");
    private static final Pattern URL = Pattern.compile("chaiproviders.*baseurl");

    @Bean
    @ConditionalOnMissingBean
    @ConditionalOnAvailableEndpoint
    ChaiEndpoint chaiEndpoint(ObjectProvider<Agent> agents, TraceRecorder traces) {
        return new ChaiEndpoint(() -> agents.orderedStream().toList(), traces);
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
