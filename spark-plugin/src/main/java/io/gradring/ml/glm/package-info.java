/** Internal. Generalized linear models, by iteratively reweighted least squares. */
@NullMarked
package io.gradring.ml.glm;

import org.jspecify.annotations.NullMarked;
