/** Applies a reduced gradient to the weights. */
@NullMarked
package io.gradring.gradient.optimizer;

import org.jspecify.annotations.NullMarked;
