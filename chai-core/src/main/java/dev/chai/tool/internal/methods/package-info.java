/** Tools made of annotated methods. They are not API. */
@NullMarked
package dev.chai.tool.internal.methods;

import org.jspecify.annotations.NullMarked;
