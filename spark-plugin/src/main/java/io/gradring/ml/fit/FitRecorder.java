package io.gradring.ml.fit;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Progress;
import io.gradring.Tensor;
import io.gradring.gradient.Checkpoints;
import io.gradring.ml.data.DataSummary;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.commons.codec.digest.DigestUtils;
import org.jspecify.annotations.Nullable;

/** A fit's objective history, its reports to the driver, and its checkpoints. */
public final class FitRecorder {
  /** A checkpoint has room for the whole history. */
  public static final int MOST_ITERATIONS = 1_000_000;

  /** The names of a report's figures. */
  private static final String SECONDS = "seconds";

  private static final String RESUMED_AT = "resumed at step";

  private final Communicator communicator;
  private final SolverConfig config;
  private final DataSummary data;
  private final List<Double> history = new ArrayList<>();
  private @Nullable Checkpoints checkpoints;
  private @Nullable Tensor savedHistory;
  private long resumedAt;
  private long began = System.nanoTime();
  private long examples;
  private @Nullable FitPace reported;

  public FitRecorder(Communicator communicator, SolverConfig config, DataSummary data) {
    this.communicator = communicator;
    this.config = config;
    this.data = data;
  }

  public SolverConfig config() {
    return config;
  }

  /**
   * Restores the history and what {@code state} declares, if this fit has a checkpoint. Fits that
   * share a folder, as in a cross-validation, each get one of their own inside it.
   *
   * @return the step that was saved, or 0
   */
  public long resume(Consumer<Checkpoints> state) {
    if (config.folder() != null) {
      String name =
          DigestUtils.sha256Hex(config.parameters() + data.fingerprint()).substring(0, 16);
      savedHistory = communicator.tensor(DataType.FLOAT64, config.maxIterations() + 2L);
      checkpoints =
          Checkpoints.in(communicator, config.folder() + "/fit-" + name)
              .describe("parameters", config.parameters())
              .describe("data", data.fingerprint())
              .shared("history", savedHistory);
      state.accept(checkpoints);
      resumedAt = checkpoints.restore().map(Checkpoints.Restored::step).orElse(0L);
      double[] saved = new double[(int) savedHistory.count()];
      savedHistory.copyTo(saved);
      Arrays.stream(saved, 1, 1 + (int) saved[0]).forEach(history::add);
    }
    began = System.nanoTime();
    return resumedAt;
  }

  public List<Double> history() {
    return history;
  }

  /** Counts a pass over all rows, for the throughput. */
  public void countPass() {
    examples += data.rows();
  }

  public void countExamples(long count) {
    examples += count;
  }

  public void record(long iteration, double value) {
    history.add(value);
    FitPace pace = paceSoFar(examples);
    reported = pace;
    communicator.report(
        new Progress(
            iteration,
            config.maxIterations(),
            value,
            pace.examplesPerSecond(),
            Map.of(SECONDS, pace.seconds(), RESUMED_AT, (double) resumedAt)));
  }

  public boolean savesAt(long step, long usualInterval) {
    return checkpoints != null
        && step % (config.interval() > 0 ? config.interval() : usualInterval) == 0;
  }

  /** This is a collective call. */
  public void save(long step) {
    if (checkpoints != null && savedHistory != null) {
      double[] saved = new double[history.size() + 1];
      Arrays.setAll(saved, i -> i == 0 ? (double) history.size() : history.get(i - 1));
      savedHistory.slice(0, saved.length).copyFrom(saved);
      checkpoints.save(step);
    }
  }

  /** Up to the last iteration. A fit that is solved in closed form counts as one pass. */
  FitPace pace() {
    if (reported != null) {
      return reported;
    }
    return resumedAt > 0 ? new FitPace(resumedAt, 0, 0) : paceSoFar(data.rows());
  }

  private FitPace paceSoFar(long examplesDone) {
    double seconds = (double) (System.nanoTime() - began) / 1e9;
    return new FitPace(resumedAt, seconds, (double) examplesDone / seconds);
  }
}
