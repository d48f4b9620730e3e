/** Finds a fit's own checkpoints among those of other fits and of earlier releases. */
@NullMarked
package io.gradring.ml.checkpoint;

import org.jspecify.annotations.NullMarked;
