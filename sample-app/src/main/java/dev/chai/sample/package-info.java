/** A customer-support application. */
@NullMarked
package dev.chai.sample;

import org.jspecify.annotations.NullMarked;
