package io.gradring.ml.run.task;

import io.gradring.Progress;
import io.gradring.comm.InternalCommunicator;
import io.gradring.gradient.Checkpoints;
import io.gradring.ml.checkpoint.FitCheckpoints;
import io.gradring.ml.checkpoint.FitCheckpoints.Saved;
import io.gradring.ml.checkpoint.FitIdentity;
import io.gradring.ml.checkpoint.FitSnapshots;
import io.gradring.ml.checkpoint.Migration;
import io.gradring.ml.rows.DataSummary;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A fit's objective history, its reports to the driver, and its checkpoints. */
public final class FitRecorder {

  private static final String RESUMED_AT = "resumed at step";

  private final InternalCommunicator communicator;
  private final SolverConfig config;
  private final DataSummary data;
  private final List<Double> history = new ArrayList<>();
  private final List<String> warnings = new ArrayList<>();
  private @Nullable FitCheckpoints checkpoints;
  private FitSnapshots.@Nullable Identity snapshotIdentity;
  private @Nullable FitSnapshots snapshots;
  private boolean snapshotIsDue;
  private boolean reports = true;

  private @Nullable FitMonitor monitor;
  private long resumedAt;
  private long began = System.nanoTime();
  private long examples;
  private @Nullable FitPace reported;

  public FitRecorder(InternalCommunicator communicator, SolverConfig config, DataSummary data) {
    this.communicator = communicator;
    this.config = config;
    this.data = data;
  }

  public SolverConfig config() {
    return config;
  }

  /** Whether so many iterations are all that the fit may take, or that its monitor allows. */
  public boolean endsAfter(long iterations) {
    return iterations >= config.maxIterations() || (monitor != null && monitor.endsFit());
  }

  /** Call it before {@link #resume}. */
  public void keepSnapshots(FitSnapshots.Identity identity) {
    snapshotIdentity = identity;
  }

  /** For a solver whose state does not suit them. Call it before {@link #resume}. */
  public void keepNoSnapshots() {
    snapshotIdentity = null;
  }

  /** Whether it has checkpoints or snapshots. */
  public boolean keepsState() {
    return config.folder() != null || snapshotIdentity != null;
  }

  /** Call it before {@link #resume}. */
  public void setMonitor(FitMonitor monitor) {
    this.monitor = monitor;
  }

  /**
   * Restores the history and what {@code state} declares, if this fit has a checkpoint or a
   * snapshot. This is a collective call.
   *
   * @return the step that was saved, or 0
   */
  public long resume(Consumer<Checkpoints> state) {
    Consumer<Checkpoints> all = monitor == null ? state : state.andThen(monitor::declare);
    String folder = config.folder();
    Saved saved = Saved.NONE;
    if (folder != null) {
      FitIdentity rows =
          monitor == null ? data.identity() : data.identity().validatedOn(monitor.identity());
      checkpoints =
          new FitCheckpoints(
              communicator, folder, config.parameters(), rows, config.maxIterations(), all);
      saved = checkpoints.restore();
    }
    if (snapshotIdentity != null) {
      snapshots = new FitSnapshots(communicator, snapshotIdentity, all);
      Saved snapshot = snapshots.restore();
      if (snapshot.step() > 0) {
        saved =
            checkpoints != null && saved.step() > snapshot.step()
                ? checkpoints.restore()
                : snapshot;
      }
    }
    if (monitor != null && saved.step() > 0) {
      monitor.afterRestore();
    }
    return goOnFrom(saved);
  }

  /** The same, but it also takes an earlier release's checkpoint that passes the check. */
  public long resume(Consumer<Checkpoints> state, Migration.Check check) {
    long step = resume(state);
    return checkpoints == null || step > 0
        ? step
        : Migration.attempt(checkpoints, check).map(this::goOnFrom).orElse(0L);
  }

  /** Takes over a restored checkpoint's history, and returns its step. */
  private long goOnFrom(Saved saved) {
    history.clear();
    history.addAll(saved.history());
    resumedAt = saved.step();
    reported = null;
    examples = 0;
    began = System.nanoTime();
    return resumedAt;
  }

  public List<Double> history() {
    return history;
  }

  /** The driver logs rank 0's warnings when the fit has ended. */
  public void warn(String warning) {
    if (!warnings.contains(warning)) {
      warnings.add(warning);
    }
  }

  public void reportNothing() {
    reports = false;
  }

  public <M> FitResult<M> result(M model) {
    double[] values =
        history.isEmpty()
            ? new double[1]
            : history.stream().mapToDouble(Double::doubleValue).toArray();
    return new FitResult<>(model, values, pace(), warnings);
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
    if (monitor != null) {
      monitor.observe(iteration);
    }
    report(iteration, config.maxIterations(), value);
  }

  /** Tells the driver of a step that leaves nothing in the history. */
  public void report(long step, long steps, double value) {
    FitPace pace = paceSoFar(examples);
    reported = pace;
    if (reports) {
      communicator.report(
          new Progress(
              step,
              steps,
              value,
              pace.examplesPerSecond(),
              resumedAt > 0 ? Map.of(RESUMED_AT, (double) resumedAt) : Map.of()));
    }
  }

  /** Whether a checkpoint or a snapshot is due. This is a collective call. */
  public boolean savesAt(long step, long usualInterval) {
    boolean checkpointIsDue =
        checkpoints != null
            && (checkpoints.hasDecommissionNotice()
                || step % (config.interval() > 0 ? config.interval() : usualInterval) == 0);
    snapshotIsDue = !checkpointIsDue && snapshots != null && snapshots.isDue();
    return checkpointIsDue || snapshotIsDue;
  }

  /** Whether what {@link #savesAt} has just found due is a snapshot, whose step the clock chose. */
  public boolean snapshotIsDue() {
    return snapshotIsDue;
  }

  /** Takes the snapshot that is due, or else any checkpoint. This is a collective call. */
  public void save(long step) {
    if (snapshots != null && snapshotIsDue) {
      snapshots.save(step, history);
    } else if (checkpoints != null) {
      checkpoints.save(step, history);
    }
    snapshotIsDue = false;
  }

  /** The pace up to the last iteration. A fit that is solved in closed form counts as one pass. */
  private FitPace pace() {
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
