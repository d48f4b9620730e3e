/**
 * Runs fits of any family: it sizes the run on the driver, and has each rank load its rows and fit.
 */
@NullMarked
package io.gradring.ml.run;

import org.jspecify.annotations.NullMarked;
