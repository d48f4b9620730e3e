package io.gradring.ml.fit;

import io.gradring.Communicator;
import io.gradring.ml.checkpoint.FitCheckpoints;
import io.gradring.ml.checkpoint.FitCheckpoints.Saved;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A checkpoint that 0.1.0 stored under this fit's name. That name can be another fit's too, so a
 * solver first computes again a value of the stored history, and goes on only if the two agree.
 */
public final class LegacyCheckpoint {
  private static final Logger LOG = LoggerFactory.getLogger(LegacyCheckpoint.class);

  /** The share of the allowed rounding that needs no warning. */
  private static final double BEYOND_DOUBT = 0.01;

  private final Communicator communicator;
  private final FitCheckpoints checkpoints;
  private final Saved newest;

  LegacyCheckpoint(Communicator communicator, FitCheckpoints checkpoints, Saved newest) {
    this.communicator = communicator;
    this.checkpoints = checkpoints;
    this.newest = newest;
  }

  /** The newest checkpoint's step, workers and history. */
  public Saved newest() {
    return newest;
  }

  /** Fills the solver's state. This is a collective call. */
  public Saved restore() {
    return checkpoints.restoreLegacy();
  }

  /** Whether a stored value may be this fit's own, within the relative {@code rounding}. */
  public boolean agrees(double stored, double computed, double rounding) {
    double difference = Math.abs(stored - computed) / Math.max(Math.abs(stored), rounding);
    String losses = "has the loss " + stored + " where this fit has " + computed;
    if (difference <= rounding) {
      if (difference > rounding * BEYOND_DOUBT) {
        warn(losses + ", which may be rounding. This fit resumes from it");
      }
      return true;
    }
    warn("is of other data or another stepSize: it " + losses + ". This fit starts afresh");
    return false;
  }

  /** For a history that this fit cannot repeat: whether the stored weights fit these rows. */
  public boolean suitsRows(double loss, double most) {
    boolean suits = loss <= most;
    warn(
        "cannot be checked step by step, as it is of other workers or from the first epoch. Its"
            + " weights have the loss "
            + loss
            + (suits
                ? " on these rows, as they should. This fit resumes from it"
                : " on these rows, which is too high. This fit starts afresh"));
    return suits;
  }

  private void warn(String finding) {
    if (communicator.rank() == 0) {
      LOG.warn(
          "The checkpoint in {}, from Gradring 0.1.0, {}", checkpoints.legacyFolder(), finding);
    }
  }
}
