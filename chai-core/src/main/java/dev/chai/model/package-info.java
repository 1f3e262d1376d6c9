/** Messages, usage, failure reasons and the one interface that a model implements. */
@NullMarked
package dev.chai.model;

import org.jspecify.annotations.NullMarked;
