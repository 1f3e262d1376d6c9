/** Spring Boot wiring: the main auto-configuration, and the customizers that an application declares as beans. */
@NullMarked
package dev.chai.autoconfigure;

import org.jspecify.annotations.NullMarked;
