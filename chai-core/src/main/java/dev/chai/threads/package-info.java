/** Chai's own threads. Applications have no need to name anything here. */
@NullMarked
package dev.chai.threads;

import org.jspecify.annotations.NullMarked;
