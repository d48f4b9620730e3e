/** Runs workers on Spark: start at {@link io.gradring.spark.Gradring}. */
@NullMarked
package io.gradring.spark;

import org.jspecify.annotations.NullMarked;
