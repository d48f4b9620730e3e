/** Internal. The Java face of the C library and of JCuda: one call in, one status out. */
@NullMarked
package io.gradring.bridge;

import org.jspecify.annotations.NullMarked;
