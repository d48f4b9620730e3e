/** Keeps a run's training state in its executors' memory, from one attempt to the next. */
@NullMarked
package io.gradring.snapshot;

import org.jspecify.annotations.NullMarked;
