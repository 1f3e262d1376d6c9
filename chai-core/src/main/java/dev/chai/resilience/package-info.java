/** The settings of retries and of the circuit breaker. */
@NullMarked
package dev.chai.resilience;

import org.jspecify.annotations.NullMarked;
