/** Short example jobs, to copy and adapt. */
@NullMarked
package io.gradring.examples;

import org.jspecify.annotations.NullMarked;
