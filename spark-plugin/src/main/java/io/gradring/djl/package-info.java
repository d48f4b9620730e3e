/** Trains a Deep Java Library model on all ranks. Only this package needs DJL. */
@NullMarked
package io.gradring.djl;

import org.jspecify.annotations.NullMarked;
