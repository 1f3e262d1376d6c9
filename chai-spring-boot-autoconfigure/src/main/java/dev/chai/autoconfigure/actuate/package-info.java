/** The actuator endpoints, the viewer, the health indicator, and spans and meters. */
@NullMarked
package dev.chai.autoconfigure.actuate;

import org.jspecify.annotations.NullMarked;
