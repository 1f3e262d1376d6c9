/** The thread pools and the timer that all agents share. Not API. */
@NullMarked
package dev.chai.internal.threads;

import org.jspecify.annotations.NullMarked;
