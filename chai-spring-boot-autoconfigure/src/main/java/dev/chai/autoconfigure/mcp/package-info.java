/** Auto-configuration of the MCP servers whose tools agents use. */
@NullMarked
package dev.chai.autoconfigure.mcp;

import org.jspecify.annotations.NullMarked;
