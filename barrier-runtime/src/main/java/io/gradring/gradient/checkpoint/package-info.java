/** The files of a checkpoint. */
@NullMarked
package io.gradring.gradient.checkpoint;

import org.jspecify.annotations.NullMarked;
