/** A rank's Python process, and the JVM's side of its calls. */
@NullMarked
package io.gradring.python.rank;

import org.jspecify.annotations.NullMarked;
