/** Searches a grid of settings in one run, for the two tuners. */
@NullMarked
package io.gradring.ml.tuning;

import org.jspecify.annotations.NullMarked;
