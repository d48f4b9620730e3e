/** Shows runs: the UI tab, metrics, the timeline and the progress bar. */
@NullMarked
package io.gradring.spark.ui;

import org.jspecify.annotations.NullMarked;
