/** The tools of Model Context Protocol servers. Needs {@code io.modelcontextprotocol.sdk:mcp}. */
@NullMarked
package dev.chai.mcp;

import org.jspecify.annotations.NullMarked;
