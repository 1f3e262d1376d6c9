package dev.chai.agent;

/**
 * Sees every event of an agent's runs, also after a cancel. A run's events come one at a time and in order, on a
 * thread of Chai's that nothing else waits for. One that blocks or throws is logged, and the run goes on.
 */
@FunctionalInterface
public interface RunListener {

    void onEvent(RunEvent event);

    /** True has it called at once, on event loops, which is cheaper. If it then blocks, timeouts close sockets late. */
    default boolean neverBlocks() {
        return false;
    }
}
