/** Helpers that several packages share. They are not API. */
@NullMarked
package dev.chai.model.internal;

import org.jspecify.annotations.NullMarked;
