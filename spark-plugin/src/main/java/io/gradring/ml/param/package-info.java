/** The Spark ML parameters that estimators share. */
@NullMarked
package io.gradring.ml.param;

import org.jspecify.annotations.NullMarked;
