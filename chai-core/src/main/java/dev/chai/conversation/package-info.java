/** Conversations and paused runs, kept in memory or in the application's database. */
@NullMarked
package dev.chai.conversation;

import org.jspecify.annotations.NullMarked;
