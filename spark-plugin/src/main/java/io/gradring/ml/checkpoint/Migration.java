package io.gradring.ml.checkpoint;

import io.gradring.GradringException;
import io.gradring.comm.InternalCommunicator;
import io.gradring.gradient.checkpoint.CheckpointFolder;
import io.gradring.gradient.checkpoint.CheckpointFolder.Entry;
import io.gradring.gradient.checkpoint.CheckpointStore;
import io.gradring.gradient.checkpoint.SafetensorsFile;
import io.gradring.ml.checkpoint.FitCheckpoints.Saved;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.DoubleSupplier;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.Params;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Resumes from the checkpoints of 0.1.0. That release could give two fits one folder, so a value of
 * the stored history is computed again, and the fit goes on only if the two agree.
 */
public final class Migration {
  private static final Logger LOG = LoggerFactory.getLogger(Migration.class);

  /** What 0.1.0 wrote for an unset {@code stepSize}, whatever the solver really used. */
  private static final double STEP_SIZE = 0.03;

  /** Other workers or another backend sum an objective in another order. */
  private static final double OBJECTIVE_ROUNDING = 1e-9;

  /** How far an epoch's loss may differ on another backend. */
  private static final double EPOCH_ROUNDING = 1e-4;

  /** The share of the allowed rounding that needs no warning. */
  private static final double BEYOND_DOUBT = 0.01;

  /** How far a loss after an epoch may lie above that epoch's mean. */
  private static final double FLUCTUATION = 1.05;

  /** Decides whether the stored state is this fit's. If it is, the solver has it on return. */
  public interface Check {
    Optional<Saved> apply(Migration stored);
  }

  /** What a mini-batch solver can compute again. All methods are collective calls. */
  public interface Replay {
    long stepsPerEpoch();

    /** Whether the ranks have other rows than 0.1.0 gave them. */
    boolean hasMovedRows();

    /** Trains from the start for so many epochs, and returns the last one's loss. */
    double train(int epochs);

    /** The loss of the present weights on all rows, with no penalty. */
    double meanLoss();

    /** The solver's state is now another fit's, so it must start again. */
    void discardState();
  }

  private final FitCheckpoints checkpoints;
  private final InternalCommunicator communicator;
  private final String folder;
  private final Saved newest;

  private Migration(FitCheckpoints checkpoints) {
    this.checkpoints = checkpoints;
    this.communicator = checkpoints.communicator;
    this.folder = checkpoints.folder(FitIdentity::legacy);
    this.newest = peek();
  }

  /** Later checkpoints still go to the fit's own folder. This is a collective call. */
  public static Optional<Saved> attempt(FitCheckpoints checkpoints, Check check) {
    Migration stored = new Migration(checkpoints);
    return stored.newest.step() == 0 ? Optional.empty() : check.apply(stored);
  }

  /** Compares the objective at the solver's start, or else at the stored position. */
  public static Check byObjective(boolean atStart, DoubleSupplier objective) {
    return stored -> {
      Saved saved = stored.restore();
      double value = saved.history().get(atStart ? 0 : saved.history().size() - 1);
      return stored.agrees(value, objective.getAsDouble(), OBJECTIVE_ROUNDING)
          ? Optional.of(saved)
          : Optional.empty();
    };
  }

  /** Trains up to the first loss that the learning rate shapes, and compares that. */
  public static Check byReplay(Replay solver) {
    return stored -> {
      int epochs = solver.stepsPerEpoch() > 1 ? 1 : 2;
      List<Double> history = stored.newest.history();
      if (history.size() < epochs
          || stored.newest.workers() != stored.communicator.size()
          || solver.hasMovedRows()) {
        return stored.tryWeights(solver);
      }
      return stored.agrees(history.get(epochs - 1), solver.train(epochs), EPOCH_ROUNDING)
          ? Optional.of(stored.restore())
          : Optional.empty();
    };
  }

  /** A parameter's value, as 0.1.0 put it in a folder's name. */
  static Object valueOf(Params estimator, Param<Object> param) {
    return param.name().equals("stepSize") && !estimator.isSet(param)
        ? STEP_SIZE
        : estimator.getOrDefault(param);
  }

  /** One step of that release's hash of a row, which can miss a change of sign. */
  static long hash(long hash, double value) {
    long mixed = (hash ^ Double.doubleToLongBits(value)) * 0x9e3779b97f4a7c15L;
    return mixed ^ mixed >>> 29;
  }

  /** Other workers took other batches, so their weights are tried on these rows instead. */
  private Optional<Saved> tryWeights(Replay solver) {
    List<Double> history = newest.history();
    double limit =
        history.isEmpty() ? solver.meanLoss() : FLUCTUATION * history.get(history.size() - 1);
    Saved saved = restore();
    double loss = solver.meanLoss();
    String finding =
        "cannot be checked step by step, as it is of other batches or from the first epoch. Its"
            + " weights have the loss "
            + loss;
    if (loss <= limit) {
      warn(finding + " on these rows, as they should. This fit resumes from it");
      return Optional.of(saved);
    }
    warn(finding + " on these rows, which is too high. This fit starts afresh");
    solver.discardState();
    return Optional.empty();
  }

  private boolean agrees(double stored, double computed, double rounding) {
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

  private Saved restore() {
    return checkpoints.restore(checkpoints.open(FitIdentity::legacy));
  }

  /** Leaves the solver's state alone. A damaged checkpoint has no workers and no history. */
  private Saved peek() {
    long[] found = communicator.rank() == 0 ? readHistory() : new long[2];
    communicator.broadcast(found, 0);
    if (found[1] == 0) {
      return new Saved(found[0], 0, List.of());
    }
    communicator.broadcast(checkpoints.history, 0);
    return new Saved(found[0], (int) found[1], checkpoints.history());
  }

  /** Returns the step and the workers. */
  private long[] readHistory() {
    CheckpointFolder files = CheckpointFolder.of(communicator, folder);
    long[] found = new long[2];
    try {
      List<Entry> entries = files.files().exists(files.root()) ? files.committed() : List.of();
      if (!entries.isEmpty()) {
        found[0] = entries.get(0).step();
        SafetensorsFile file =
            SafetensorsFile.open(files.files(), files.sharedFile(entries.get(0)));
        file.load(Map.of(FitCheckpoints.HISTORY, checkpoints.history));
        found[1] = CheckpointStore.workersOf(file);
      }
    } catch (SafetensorsFile.Damaged ignored) {
      // Restoring reports it, and tries the one before.
    } catch (IOException e) {
      throw new GradringException(
          "Rank 0 cannot restore a checkpoint from " + folder + ": " + e.getMessage(), e);
    }
    return found;
  }

  private void warn(String finding) {
    if (communicator.rank() == 0) {
      LOG.warn("The checkpoint in {}, from Gradring 0.1.0, {}", folder, finding);
    }
  }
}
