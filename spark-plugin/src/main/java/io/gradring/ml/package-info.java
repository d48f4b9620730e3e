/** Spark ML estimators that train in one barrier stage. */
@NullMarked
package io.gradring.ml;

import org.jspecify.annotations.NullMarked;
