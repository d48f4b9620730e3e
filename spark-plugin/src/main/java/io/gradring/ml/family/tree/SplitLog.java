package io.gradring.ml.family.tree;

import io.gradring.ml.run.task.FitRecorder;
import java.util.Arrays;

/**
 * A fit's checkpoints. They hold the splits that were found, in their order, from which a fit grows
 * the same trees again with no histograms.
 */
final class SplitLog {
  private static final int USUAL_INTERVAL = 10;

  private final FitRecorder recorder;
  private long[] words = new long[0];
  private int length;
  private int replayed;
  private long savedStep;

  /** This is a collective call. */
  SplitLog(FitRecorder recorder) {
    this.recorder = recorder;
    savedStep =
        recorder.resume(
            state ->
                state.growing(
                    "splits",
                    () -> Arrays.copyOf(words, length),
                    saved -> {
                      words = saved;
                      length = saved.length;
                    }));
  }

  /** Whether a checkpoint has this step already. */
  boolean has(long step) {
    return step <= savedStep;
  }

  /** Fills the splits from the checkpoint, unless that has no more. */
  boolean replay(Splits splits) {
    if (replayed == length) {
      return false;
    }
    System.arraycopy(words, replayed, splits.words(), 0, splits.words().length);
    replayed += splits.words().length;
    return true;
  }

  void add(Splits splits) {
    if (!recorder.keepsState()) {
      return;
    }
    int end = Math.addExact(length, splits.words().length);
    if (end > words.length) {
      words = Arrays.copyOf(words, end + end / 2);
    }
    System.arraycopy(splits.words(), 0, words, length, splits.words().length);
    length = end;
    replayed = end;
  }

  /** Saves if that is due, or if this is the fit's last step. This is a collective call. */
  void endStep(long step, boolean last) {
    if (!has(step) && (last || recorder.savesAt(step, USUAL_INTERVAL))) {
      recorder.save(step);
      savedStep = step;
    }
  }
}
