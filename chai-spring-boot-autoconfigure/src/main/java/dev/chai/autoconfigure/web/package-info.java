/** Auto-configuration of streaming responses in Spring MVC. */
@NullMarked
package dev.chai.autoconfigure.web;

import org.jspecify.annotations.NullMarked;
