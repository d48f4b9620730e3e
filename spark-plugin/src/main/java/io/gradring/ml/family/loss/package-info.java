/** The losses that models share. */
@NullMarked
package io.gradring.ml.family.loss;

import org.jspecify.annotations.NullMarked;
