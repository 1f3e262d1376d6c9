package dev.chai.agent;

import dev.chai.resilience.ModelChain;
import dev.chai.tool.ToolExecutor;
import java.time.InstantSource;
import java.util.List;
import org.jspecify.annotations.Nullable;
import reactor.core.scheduler.Scheduler;

/** What all runs of one agent share. */
record Setup(
        AgentSettings settings,
        @Nullable String instructions,
        ModelChain models,
        Toolbox toolbox,
        ToolExecutor executor,
        List<RunListener> listeners,
        RunObserver observer,
        ActiveRuns activeRuns,
        RunIds runIds,
        Scheduler scheduler,
        InstantSource clock) {}
