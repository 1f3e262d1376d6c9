/** The agent, its loop, and what a run takes and gives. */
@NullMarked
package dev.chai.agent;

import org.jspecify.annotations.NullMarked;
