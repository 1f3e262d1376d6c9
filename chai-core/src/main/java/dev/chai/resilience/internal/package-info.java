/** Timeouts, retries, the circuit breaker and fallback, each a decorator of a model call. Not API. */
@NullMarked
package dev.chai.resilience.internal;

import org.jspecify.annotations.NullMarked;
