/** Messages between the ranks and the driver. */
@NullMarked
package io.gradring.spark.rpc;

import org.jspecify.annotations.NullMarked;
