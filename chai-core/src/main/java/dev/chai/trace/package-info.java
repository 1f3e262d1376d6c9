/** A bounded record of what each run did. */
@NullMarked
package dev.chai.trace;

import org.jspecify.annotations.NullMarked;
