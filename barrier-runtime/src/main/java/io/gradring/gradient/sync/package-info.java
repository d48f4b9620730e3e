/** Runs a training step, from the backward pass to the update. */
@NullMarked
package io.gradring.gradient.sync;

import org.jspecify.annotations.NullMarked;
