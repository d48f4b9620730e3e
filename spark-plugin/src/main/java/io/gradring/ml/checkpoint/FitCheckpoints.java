package io.gradring.ml.checkpoint;

import io.gradring.DataType;
import io.gradring.comm.InternalCommunicator;
import io.gradring.gradient.Checkpoints;
import io.gradring.memory.DeviceTensor;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.commons.codec.digest.DigestUtils;

/**
 * The checkpoints of one fit: a solver's state and the objective history. Fits that share a folder,
 * as in a cross-validation, each get one of their own inside it. Every call is collective.
 */
public final class FitCheckpoints {
  /** A checkpoint has room for the whole history. */
  public static final int MAX_ITERATIONS = 1_000_000;

  static final String HISTORY = "history";

  /** What a checkpoint holds beside the solver's state. Step 0 is no checkpoint. */
  public record Saved(long step, int workers, List<Double> history) {
    public static final Saved NONE = new Saved(0, 0, List.of());
  }

  final InternalCommunicator communicator;
  private final String root;
  private final FitIdentity parameters;
  private final FitIdentity rows;
  private final Consumer<Checkpoints> state;

  /** The history's length, and then its values. */
  final DeviceTensor history;

  private final Checkpoints own;

  /** {@code state} declares the solver's tensors. */
  public FitCheckpoints(
      InternalCommunicator communicator,
      String root,
      FitIdentity parameters,
      FitIdentity rows,
      int iterations,
      Consumer<Checkpoints> state) {
    this.communicator = communicator;
    this.root = root;
    this.parameters = parameters;
    this.rows = rows;
    this.state = state;
    this.history = communicator.tensor(DataType.FLOAT64, iterations + 2L);
    this.own = open(FitIdentity::text);
  }

  public Saved restore() {
    return restore(own);
  }

  public boolean hasDecommissionNotice() {
    return own.hasDecommissionNotice();
  }

  public void save(long step, List<Double> values) {
    double[] saved = new double[values.size() + 1];
    Arrays.setAll(saved, i -> i == 0 ? (double) values.size() : values.get(i - 1));
    history.slice(0, saved.length).copyFrom(saved);
    own.save(step);
  }

  /** {@code naming} gives the text of an identity. */
  Checkpoints open(Function<FitIdentity, String> naming) {
    Checkpoints checkpoints =
        Checkpoints.in(communicator, folder(naming))
            .describe("parameters", naming.apply(parameters))
            .describe("data", naming.apply(rows))
            .shared(HISTORY, history);
    state.accept(checkpoints);
    return checkpoints;
  }

  String folder(Function<FitIdentity, String> naming) {
    String name = naming.apply(parameters) + naming.apply(rows);
    return root + "/fit-" + DigestUtils.sha256Hex(name).substring(0, 16);
  }

  Saved restore(Checkpoints checkpoints) {
    return checkpoints
        .restore()
        .map(found -> new Saved(found.step(), found.workers(), history()))
        .orElse(Saved.NONE);
  }

  List<Double> history() {
    double[] saved = new double[(int) history.count()];
    history.copyTo(saved);
    return Arrays.stream(saved, 1, 1 + (int) saved[0]).boxed().toList();
  }
}
