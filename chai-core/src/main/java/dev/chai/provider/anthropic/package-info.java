/** Anthropic's Messages protocol. */
@NullMarked
package dev.chai.provider.anthropic;

import org.jspecify.annotations.NullMarked;
