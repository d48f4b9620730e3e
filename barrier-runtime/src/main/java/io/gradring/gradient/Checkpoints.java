package io.gradring.gradient;

import io.gradring.Communicator;
import io.gradring.GradringException;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.gradient.checkpoint.NoticePoll;
import io.gradring.gradient.checkpoint.SavedState;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * Saves a worker's tensors, and brings them back after a retry or in a new application. Every rank
 * declares the same things, restores once, and then saves at the same steps.
 *
 * <pre>{@code
 * Checkpoints checkpoints = Checkpoints.in(comm, "hdfs:///models/run1")
 *     .describe("layers", "784,128,10")
 *     .shared("weights", weights);
 * long first = checkpoints.restore().map(Checkpoints.Restored::step).orElse(0L);
 * for (long step = first; step < steps; step++) {
 *   ...
 *   checkpoints.save(step + 1);
 * }
 * }</pre>
 *
 * <p>The folder keeps the last two checkpoints, and serves one run at a time.
 */
public final class Checkpoints {
  static final String DESCRIPTION = "description.";
  private static final String PER_RANK = "perRank.";
  private static final long MAX_STEP = 999_999_999_999_999_999L;

  /**
   * A checkpoint that was restored.
   *
   * @param step what was passed to {@link #save}
   * @param workers how many ranks saved it
   */
  public record Restored(long step, int workers) {}

  private final InternalCommunicator communicator;
  private final DeclaredState state;
  private final DeclaredState.Keeper keeper;
  private final NoticePoll notices;
  private boolean restored;
  private long lastStep = -1;

  private Checkpoints(Communicator given, Function<DeclaredState, DeclaredState.Keeper> keeper) {
    this.communicator = InternalCommunicator.require(given, "Checkpoints");
    this.state = new DeclaredState(communicator);
    this.keeper = keeper.apply(state);
    this.notices = new NoticePoll(communicator);
  }

  /**
   * Uses a folder that every executor sees, through the session's Hadoop settings.
   *
   * @param communicator the worker's own, or one from its {@code split}; a wrapper is refused
   * @param folder an absolute path or a URI, such as {@code s3a://bucket/run1}
   */
  public static Checkpoints in(Communicator communicator, String folder) {
    return new Checkpoints(communicator, state -> new FolderKeeper(state, folder));
  }

  /**
   * Needs no folder: it keeps snapshots in the executors' memory, until the run ends. After a loss,
   * {@link #restore} finds the newest that a surviving executor has. {@link #save} skips a step
   * where snapshots would take more than a fiftieth of the time, so it may be called after each.
   *
   * @param name tells these checkpoints from others of the run, also from those of another group
   */
  public static Checkpoints inMemory(Communicator communicator, String name) {
    return new Checkpoints(communicator, state -> new MemoryKeeper(state, name));
  }

  /** Names a setting that shapes the model. A checkpoint with another value is refused. */
  public Checkpoints describe(String name, String value) {
    declare(state.description, DESCRIPTION + name, value);
    return this;
  }

  /** Declares a tensor that is the same on all ranks, such as the weights. Rank 0's is saved. */
  public Checkpoints shared(String name, Tensor tensor) {
    declare(state.shared, name, communicator.own(tensor));
    return this;
  }

  /**
   * Declares numbers that are the same on all ranks, and of which each checkpoint may have another
   * count. Rank 0's {@code values} are saved, and every rank's {@code restore} gets them back.
   */
  public Checkpoints growing(String name, Supplier<long[]> values, Consumer<long[]> restore) {
    declare(state.growing, name, new DeclaredState.Growing(values, restore));
    return this;
  }

  /**
   * Declares a tensor of which each rank has its own. With more workers than saved it, the new
   * ranks' are left as they are; with fewer, those of the ranks that are gone are not read.
   */
  public Checkpoints perRank(String name, Tensor tensor) {
    declare(state.perRank, name, communicator.own(tensor));
    state.description.put(PER_RANK + name, tensor.type().name());
    return this;
  }

  /**
   * Declares all that a {@link GradientSync} needs to resume: its weights, moments, residuals and
   * counts of steps, under names that begin with {@code name}. Save it only between steps.
   */
  public Checkpoints include(String name, GradientSync sync) {
    SavedState saved = sync.savedState();
    saved.description.forEach((key, value) -> describe(name + "." + key, value));
    saved.shared.forEach((key, tensor) -> shared(name + "." + key, tensor));
    saved.perRank.forEach((key, tensor) -> perRank(name + "." + key, tensor));
    state.included.add(saved);
    return this;
  }

  /**
   * Fills the tensors from the newest whole checkpoint, if there is one. This is a collective call.
   *
   * @throws GradringException if that is of another model or other settings, or all are damaged
   */
  public Optional<Restored> restore() {
    restored = true;
    Optional<Restored> found = keeper.restore();
    if (found.isPresent()) {
      lastStep = found.get().step();
      state.included.forEach(saved -> saved.afterRestore.run());
    }
    return found;
  }

  /**
   * Writes a checkpoint, which is whole on return. This is a collective call.
   *
   * @throws GradringException on every rank, if any cannot write. Earlier checkpoints are kept
   */
  public void save(long step) {
    if (!restored) {
      throw new IllegalStateException(
          "Cannot save before restore(), which checks that "
              + keeper
              + " holds no other model's checkpoints");
    }
    if (step <= lastStep || step > MAX_STEP) {
      throw new IllegalArgumentException(
          "Cannot save step "
              + step
              + ": steps must grow from "
              + (lastStep + 1)
              + " to at most "
              + MAX_STEP);
    }
    keeper.save(step, lastStep);
    lastStep = step;
    // The run must not leave its executors for the sake of a snapshot that lies in them.
    notices.onSaved(keeper instanceof FolderKeeper);
  }

  /**
   * Whether the cluster is about to take one of the run's executors away, and nothing was saved
   * since it said so. Ask in every step, and {@link #save} if it is. The run then moves to other
   * executors, if there is room.
   *
   * <p>This is a collective call, with the same answer on all ranks. It communicates only about
   * twice a second, and only with {@code spark.decommission.enabled}.
   */
  public boolean hasDecommissionNotice() {
    return notices.isDue();
  }

  private <V> void declare(Map<String, V> kind, String name, V value) {
    if (restored) {
      throw new IllegalStateException("Cannot declare " + name + " after restore()");
    }
    if (name.startsWith("__")
        || kind.putIfAbsent(name, Objects.requireNonNull(value, name)) != null) {
      throw new IllegalArgumentException(
          "Cannot declare "
              + name
              + ": it is declared already, or begins with __ as the format's own names do");
    }
  }
}
