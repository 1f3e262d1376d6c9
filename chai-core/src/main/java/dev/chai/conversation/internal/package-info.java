/** How agents write to a store. This package and those below it are not API. */
@NullMarked
package dev.chai.conversation.internal;

import org.jspecify.annotations.NullMarked;
