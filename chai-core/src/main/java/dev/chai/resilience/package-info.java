/** Timers, retries, the circuit breaker and fallback, each a decorator of a model. */
@NullMarked
package dev.chai.resilience;

import org.jspecify.annotations.NullMarked;
