package io.gradring.ml.solver;

import io.gradring.Tensor;
import io.gradring.ml.checkpoint.FitCheckpoints.Saved;
import io.gradring.ml.fit.FitRecorder;
import io.gradring.ml.fit.LegacyCheckpoint;
import java.util.List;
import java.util.Optional;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;

/** Checkpoints a sharded position as a whole, so that any number of workers can go on from it. */
final class SolverCheckpoint {
  private static final int USUAL_INTERVAL = 10;

  /** Other workers or another backend sum in another order. */
  private static final double ROUNDING = 1e-9;

  /** Where a solver can compute a value of its history again. */
  enum Known {
    AT_START,
    AT_SAVED_POSITION
  }

  private final VectorShards shards;
  private final FitRecorder recorder;
  private final @Nullable Tensor whole;

  SolverCheckpoint(VectorShards shards, FitRecorder recorder) {
    this.shards = shards;
    this.recorder = recorder;
    this.whole = recorder.config().folder() == null ? null : shards.whole();
  }

  /**
   * Returns the iterations that are done, and if there are any, sets x. {@code objective} serves to
   * check a checkpoint of 0.1.0.
   */
  int resume(Tensor x, Known known, ToDoubleFunction<Tensor> objective) {
    if (whole == null) {
      return (int) recorder.resume(nothing -> {});
    }
    int done = (int) recorder.resume(state -> state.shared("position", shards.unpadded(whole)));
    Optional<LegacyCheckpoint> legacy = recorder.findLegacy();
    if (legacy.isPresent()) {
      Saved saved = legacy.get().restore();
      List<Double> history = saved.history();
      boolean atStart = known == Known.AT_START;
      if (legacy
          .get()
          .agrees(
              history.get(atStart ? 0 : history.size() - 1),
              objective.applyAsDouble(atStart ? x : shards.mine(whole)),
              ROUNDING)) {
        done = (int) recorder.goOnFrom(saved);
      }
    }
    if (done > 0) {
      shards.communicator().kernels().copy(shards.mine(whole), x);
    }
    return done;
  }

  void saveIfDue(int iteration, Tensor x) {
    if (whole != null && recorder.savesAt(iteration, USUAL_INTERVAL)) {
      shards.queueAllGather(x, whole);
      recorder.save(iteration);
    }
  }
}
