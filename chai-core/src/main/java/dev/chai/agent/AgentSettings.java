package dev.chai.agent;

import dev.chai.model.Limits;
import dev.chai.model.ModelOptions;
import dev.chai.resilience.BreakerSettings;
import dev.chai.resilience.RetrySettings;
import java.util.List;

/** The settings that an agent was built with, defaults filled in. It holds no instructions and no credentials. */
public record AgentSettings(
        String name,
        String model,
        List<String> fallbackModels,
        List<String> tools,
        Limits limits,
        ModelOptions options,
        RetrySettings retry,
        BreakerSettings breaker,
        boolean parallelTools) {}
