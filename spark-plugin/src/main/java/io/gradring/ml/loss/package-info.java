/** Internal. The losses that models share. */
@NullMarked
package io.gradring.ml.loss;

import org.jspecify.annotations.NullMarked;
