/** JSON Schemas of Java types, and the conversion and binding of what a model writes. They are not API. */
@NullMarked
package dev.chai.tool.internal.schema;

import org.jspecify.annotations.NullMarked;
