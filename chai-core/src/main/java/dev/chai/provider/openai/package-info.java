/** OpenAI's two protocols, which many other servers speak too. */
@NullMarked
package dev.chai.provider.openai;

import org.jspecify.annotations.NullMarked;
