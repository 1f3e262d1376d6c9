package dev.chai.agent;

import dev.chai.conversation.ConversationStore;
import dev.chai.model.MemoryLimit;
import dev.chai.resilience.ModelChain;
import dev.chai.tool.ToolExecutor;
import dev.chai.tool.internal.results.ResultJson;
import java.time.InstantSource;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import reactor.core.scheduler.Scheduler;

/** What all runs of one agent share. */
record Setup(
        AgentSettings settings,
        @Nullable String instructions,
        ModelChain models,
        Toolbox toolbox,
        Map<Guardrail.Stage, List<Guardrail>> guardrails,
        ToolExecutor executor,
        ResultJson results,
        Events.Listeners listeners,
        RunObserver observer,
        @Nullable ConversationStore store,
        @Nullable BeanFactory beans,
        @Nullable Identities identities,
        MemoryLimit memory,
        AtomicInteger runsInProgress,
        ActiveRuns activeRuns,
        RunIds runIds,
        Scheduler scheduler,
        InstantSource clock) {

    /** Such an agent's new runs are refused first, so that a flood of them leaves room for other agents. */
    boolean isBusy() {
        return runsInProgress.get() > 64;
    }

    ConversationStore requireStore(String use) {
        if (store == null) {
            throw new IllegalStateException("Agent \"" + settings.name() + "\" has no store, which " + use + " needs."
                    + " Set chai.store.type to memory or jdbc. An agent made in code needs both store(...) and"
                    + " name(...), the key to what it stores.");
        }
        return store;
    }
}
