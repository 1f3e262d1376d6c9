/** The writing of a tool's result as text for the model. It is not API. */
@NullMarked
package dev.chai.tool.internal.results;

import org.jspecify.annotations.NullMarked;
