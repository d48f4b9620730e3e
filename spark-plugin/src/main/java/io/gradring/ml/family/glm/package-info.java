/** Generalized linear models, by iteratively reweighted least squares. */
@NullMarked
package io.gradring.ml.family.glm;

import org.jspecify.annotations.NullMarked;
