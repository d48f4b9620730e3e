package io.gradring.ml.checkpoint;

import io.gradring.comm.InternalCommunicator;
import io.gradring.gradient.Checkpoints;
import io.gradring.gradient.checkpoint.SnapshotPace;
import io.gradring.ml.checkpoint.FitCheckpoints.Saved;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;

/**
 * The snapshots of one fit, from which the run's next attempt goes on: a solver's state and the
 * objective history. Every call is collective.
 */
public final class FitSnapshots {
  /**
   * Says which snapshots are this fit's.
   *
   * @param name tells the fit from others of its run
   * @param layout what gives the solver's state its meaning, and may differ in another attempt
   */
  public record Identity(String name, String layout) {}

  private final Checkpoints memory;
  private final SnapshotPace pace;
  private List<Double> history = List.of();

  /** {@code state} declares the solver's tensors. */
  public FitSnapshots(
      InternalCommunicator communicator, Identity fit, Consumer<Checkpoints> state) {
    this.memory =
        Checkpoints.inMemory(communicator, fit.name)
            .describe("layout", fit.layout)
            .growing(
                FitCheckpoints.HISTORY,
                () -> history.stream().mapToLong(Double::doubleToRawLongBits).toArray(),
                bits -> history = Arrays.stream(bits).mapToObj(Double::longBitsToDouble).toList());
    this.pace = new SnapshotPace(communicator, SnapshotPace.USUAL_INTERVAL);
    state.accept(memory);
  }

  public Saved restore() {
    return memory
        .restore()
        .map(found -> new Saved(found.step(), found.workers(), history))
        .orElse(Saved.NONE);
  }

  public boolean isDue() {
    return pace.isDue();
  }

  public void save(long step, List<Double> values) {
    history = values;
    memory.save(step);
    pace.onTaken();
  }
}
