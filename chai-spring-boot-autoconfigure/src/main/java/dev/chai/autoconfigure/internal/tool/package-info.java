/** Finds the tools of the application's beans and of its MCP servers. Not API. */
@NullMarked
package dev.chai.autoconfigure.internal.tool;

import org.jspecify.annotations.NullMarked;
