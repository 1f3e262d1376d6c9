/** Makes the agent and provider beans from properties. Not API. */
@NullMarked
package dev.chai.autoconfigure.internal.agent;

import org.jspecify.annotations.NullMarked;
