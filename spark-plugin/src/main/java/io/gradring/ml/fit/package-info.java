/** Internal. Runs one fit of an estimator on the ranks. */
@NullMarked
package io.gradring.ml.fit;

import org.jspecify.annotations.NullMarked;
