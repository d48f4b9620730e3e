/** Declares, checks and launches kernels, on any backend. */
@NullMarked
package io.gradring.kernel;

import org.jspecify.annotations.NullMarked;
