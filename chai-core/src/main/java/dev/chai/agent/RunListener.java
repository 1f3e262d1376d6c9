package dev.chai.agent;

/**
 * Sees every event of an agent's runs, also after a cancel. A run's events come one at a time and in order, often on an
 * event loop, so a listener must not block. One that throws is logged, and the run goes on.
 */
@FunctionalInterface
public interface RunListener {

    void onEvent(RunEvent event);
}
