/** Runs tool calls and callbacks on bounded threads, and stops them and their transactions. It is not API. */
@NullMarked
package dev.chai.tool.internal.execution;

import org.jspecify.annotations.NullMarked;
