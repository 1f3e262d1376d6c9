/** The JSON that is stored, as records of its own, so that other types can change while the format stays. */
@NullMarked
package dev.chai.conversation.internal.format;

import org.jspecify.annotations.NullMarked;
