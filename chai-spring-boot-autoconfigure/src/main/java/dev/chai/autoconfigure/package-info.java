/** Spring Boot wiring: the {@code chai.*} properties, the beans made from them, tool discovery and the endpoint. */
@NullMarked
package dev.chai.autoconfigure;

import org.jspecify.annotations.NullMarked;
