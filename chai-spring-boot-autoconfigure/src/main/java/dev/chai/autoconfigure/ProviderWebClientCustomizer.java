package dev.chai.autoconfigure;

import org.springframework.web.reactive.function.client.WebClient;

/**
 * A bean that changes the WebClient of the providers made from properties. The application's global customizers do not
 * apply to providers, because a global customizer may add the application's credentials or log Chai's.
 */
@FunctionalInterface
public interface ProviderWebClientCustomizer {

    /** Changes the client of the provider with this name. */
    void customize(String provider, WebClient.Builder builder);
}
