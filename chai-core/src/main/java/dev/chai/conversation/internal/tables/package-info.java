/** The rows behind a store, on the heap or in a database. */
@NullMarked
package dev.chai.conversation.internal.tables;

import org.jspecify.annotations.NullMarked;
