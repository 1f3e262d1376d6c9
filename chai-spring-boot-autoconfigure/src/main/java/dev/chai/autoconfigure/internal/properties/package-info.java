/** Binds and checks the {@code chai.*} properties, and reports mistakes in them. Not API. */
@NullMarked
package dev.chai.autoconfigure.internal.properties;

import org.jspecify.annotations.NullMarked;
