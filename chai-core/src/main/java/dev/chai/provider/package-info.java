/** Models over HTTP: one transport, and what the wire protocols share. */
@NullMarked
package dev.chai.provider;

import org.jspecify.annotations.NullMarked;
