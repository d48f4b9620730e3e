/** The driver's side of a run. */
@NullMarked
package io.gradring.spark.driver;

import org.jspecify.annotations.NullMarked;
