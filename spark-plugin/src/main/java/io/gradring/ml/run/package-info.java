/**
 * Internal. Runs fits: it checks them on the driver, sizes the run, and has each rank load its rows
 * and fit.
 */
@NullMarked
package io.gradring.ml.run;

import org.jspecify.annotations.NullMarked;
