/** Checks a cluster before a job runs on it. */
@NullMarked
package io.gradring.spark.doctor;

import org.jspecify.annotations.NullMarked;
