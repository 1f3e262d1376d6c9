/** Tools: how they are declared, described to the model, and run within bounds. */
@NullMarked
package dev.chai.tool;

import org.jspecify.annotations.NullMarked;
