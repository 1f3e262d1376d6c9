/** A scripted model provider on loopback, for tests that need no key and no network. Start at {@link FakeProvider}. */
@NullMarked
package dev.chai.test;

import org.jspecify.annotations.NullMarked;
