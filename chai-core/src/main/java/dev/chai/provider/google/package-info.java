/** Google's Gemini protocol. */
@NullMarked
package dev.chai.provider.google;

import org.jspecify.annotations.NullMarked;
