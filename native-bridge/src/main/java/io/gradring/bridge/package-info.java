/** The Java side of the C library: one call in, one status out. */
@NullMarked
package io.gradring.bridge;

import org.jspecify.annotations.NullMarked;
