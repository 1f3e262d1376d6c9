/** Chai, LangChain4j and Spring AI measured side by side. {@link dev.chai.benchmarks.Benchmarks} runs it all. */
@NullMarked
package dev.chai.benchmarks;

import org.jspecify.annotations.NullMarked;
