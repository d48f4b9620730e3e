/** Scores any family's models on the ranks' rows, as MLlib's evaluators define it. */
@NullMarked
package io.gradring.ml.score;

import org.jspecify.annotations.NullMarked;
