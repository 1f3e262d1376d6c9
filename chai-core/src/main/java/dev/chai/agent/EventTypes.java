package dev.chai.agent;

import tools.jackson.databind.util.NamingStrategyImpls;

/** The names of events, which are those of their records in snake case. */
final class EventTypes extends ClassValue<String> {

    static final EventTypes NAMES = new EventTypes();

    @Override
    protected String computeValue(Class<?> type) {
        return NamingStrategyImpls.SNAKE_CASE.translate(type.getSimpleName());
    }
}
