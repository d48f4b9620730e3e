package io.gradring.ml.solver;

import io.gradring.Tensor;
import io.gradring.ml.checkpoint.Migration;
import io.gradring.ml.run.task.FitRecorder;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;

/** Checkpoints a sharded position as a whole, so that any number of workers can go on from it. */
final class SolverCheckpoint {
  private static final int USUAL_INTERVAL = 10;

  /** A fit that has not asked for checkpoints must not run out of memory for a whole position. */
  private static final long MAX_SNAPSHOT_LENGTH = 1 << 24;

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
    if (shards.length() > MAX_SNAPSHOT_LENGTH) {
      recorder.keepNoSnapshots();
    }
    this.whole = recorder.keepsState() ? shards.whole() : null;
  }

  /** Returns the iterations that are done, and if there are any, sets x. */
  int resume(Tensor x, Known known, ToDoubleFunction<Tensor> objective) {
    if (whole == null) {
      return (int) recorder.resume(nothing -> {});
    }
    boolean atStart = known == Known.AT_START;
    Tensor point = atStart ? x : shards.mine(whole);
    int done =
        (int)
            recorder.resume(
                state -> state.shared("position", shards.unpadded(whole)),
                Migration.byObjective(atStart, () -> objective.applyAsDouble(point)));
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
