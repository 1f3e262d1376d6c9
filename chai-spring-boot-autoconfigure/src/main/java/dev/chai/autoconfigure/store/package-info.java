/** Auto-configuration of the conversation store and of stored traces. */
@NullMarked
package dev.chai.autoconfigure.store;

import org.jspecify.annotations.NullMarked;
