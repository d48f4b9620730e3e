package io.gradring.ml.solver;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;

/**
 * Sums over a vector's shards, which kernels add to. All decisions rest on these, so all ranks
 * decide alike.
 */
public final class GlobalSums {
  private final VectorShards shards;
  private final Tensor sums;

  public GlobalSums(VectorShards shards, int count) {
    this.shards = shards;
    this.sums = shards.communicator().tensor(DataType.FLOAT64, count);
  }

  public Tensor at(int index) {
    return sums.slice(index, 1);
  }

  Tensor from(int index) {
    return sums.slice(index, sums.count() - index);
  }

  /** Returns the sums over all shards, and starts again from zero. This is a collective call. */
  public double[] take() {
    double[] values = new double[(int) sums.count()];
    if (!shards.isReplicated()) {
      shards.communicator().allReduceOnStream(sums, Op.SUM);
    }
    sums.copyTo(values);
    shards.communicator().kernels().fill(sums, 0);
    return values;
  }
}
