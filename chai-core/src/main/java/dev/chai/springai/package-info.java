/** Spring AI's tool callbacks as Chai tools. Needs {@code org.springframework.ai:spring-ai-model}. */
@NullMarked
package dev.chai.springai;

import org.jspecify.annotations.NullMarked;
