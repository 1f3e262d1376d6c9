package dev.chai.autoconfigure.internal.properties;

import org.springframework.boot.diagnostics.AbstractFailureAnalyzer;
import org.springframework.boot.diagnostics.FailureAnalysis;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;

/** Reports a mistake with its fix, ahead of Boot's analyzers, which would print the property's value. */
@Order(Ordered.HIGHEST_PRECEDENCE)
final class ChaiFailureAnalyzer extends AbstractFailureAnalyzer<ChaiConfigurationException> {

    @Override
    protected FailureAnalysis analyze(Throwable failure, ChaiConfigurationException cause) {
        return new FailureAnalysis(cause.problem, cause.fix, cause);
    }
}
