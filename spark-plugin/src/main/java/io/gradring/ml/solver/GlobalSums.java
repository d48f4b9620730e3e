package io.gradring.ml.solver;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.memory.ScratchTensor;
import io.gradring.ml.rows.Tensors;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Sums over a vector's shards, which kernels add to. All decisions rest on these, so all ranks
 * decide alike.
 */
public final class GlobalSums {
  private final VectorShards shards;
  private final InternalCommunicator communicator;
  private final Tensor sums;

  public GlobalSums(VectorShards shards, int count) {
    this.shards = shards;
    this.communicator = shards.communicator();
    this.sums = communicator.tensor(DataType.FLOAT64, count);
  }

  public Tensor at(int index) {
    return sums.slice(index, 1);
  }

  Tensor from(int index) {
    return sums.slice(index, sums.count() - index);
  }

  /** Returns the sums over all shards, and starts again from zero. This is a collective call. */
  public double[] take() {
    queueSum();
    double[] values = Tensors.toDoubles(sums);
    clear();
    return values;
  }

  /** {@link #take} for each, with one wait of the host for all. */
  static List<double[]> takeAll(List<GlobalSums> all, ScratchTensor scratch) {
    Tensor joined =
        scratch.of(DataType.FLOAT64, all.stream().mapToLong(each -> each.sums.count()).sum());
    int at = 0;
    for (GlobalSums each : all) {
      each.queueSum();
      each.communicator.kernels().copy(each.sums, joined.slice(at, each.sums.count()));
      each.clear();
      at += (int) each.sums.count();
    }
    double[] values = Tensors.toDoubles(joined);
    List<double[]> taken = new ArrayList<>();
    at = 0;
    for (GlobalSums each : all) {
      taken.add(Arrays.copyOfRange(values, at, at + (int) each.sums.count()));
      at += (int) each.sums.count();
    }
    return taken;
  }

  private void queueSum() {
    if (!shards.isReplicated()) {
      communicator.allReduceOnStream(sums, Op.SUM);
    }
  }

  private void clear() {
    communicator.kernels().fill(sums, 0);
  }
}
