/** A rank as a Spark task. */
@NullMarked
package io.gradring.spark.executor;

import org.jspecify.annotations.NullMarked;
