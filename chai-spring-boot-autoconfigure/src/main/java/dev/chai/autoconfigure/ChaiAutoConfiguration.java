package dev.chai.autoconfigure;

import dev.chai.autoconfigure.internal.agent.AgentConfiguration;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.context.annotation.Import;

/** Makes agents and providers from the {@code chai.*} properties, and the beans that they share. */
@AutoConfiguration
@Import(AgentConfiguration.class)
public final class ChaiAutoConfiguration {}
