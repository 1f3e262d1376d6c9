/** The engine behind {@code Agent}. Start reading at {@code Loop}. It is not API. */
@NullMarked
package dev.chai.agent.internal;

import org.jspecify.annotations.NullMarked;
