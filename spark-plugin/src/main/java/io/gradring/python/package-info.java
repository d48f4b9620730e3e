/** The JVM's side of the Python package. */
@NullMarked
package io.gradring.python;

import org.jspecify.annotations.NullMarked;
