/** Micrometer observations and meters for agents. */
@NullMarked
package dev.chai.observation;

import org.jspecify.annotations.NullMarked;
