/** The API of tools: how they are declared, and what a call can know and return. */
@NullMarked
package dev.chai.tool;

import org.jspecify.annotations.NullMarked;
