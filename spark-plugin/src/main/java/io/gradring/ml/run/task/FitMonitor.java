package io.gradring.ml.run.task;

import io.gradring.gradient.Checkpoints;
import io.gradring.ml.checkpoint.FitIdentity;

/**
 * Judges a fit by other rows than it trains on, and may end it. Its state is in the checkpoints.
 */
public interface FitMonitor {
  /** The identity of the rows that it judges by. */
  FitIdentity identity();

  void declare(Checkpoints checkpoints);

  /** Follows the restoring of what {@link #declare} named. */
  void afterRestore();

  /** Follows each iteration. This is a collective call. */
  void observe(long iteration);

  /** The same on all ranks. */
  boolean endsFit();
}
