package io.gradring.ml.solver;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;

/** Sums that kernels add to. All decisions rest on these, so all ranks decide alike. */
public final class GlobalSums {
  private final InternalCommunicator communicator;
  private final Tensor sums;

  public GlobalSums(InternalCommunicator communicator, int count) {
    this.communicator = communicator;
    this.sums = communicator.tensor(DataType.FLOAT64, count);
  }

  public Tensor at(int index) {
    return sums.slice(index, 1);
  }

  Tensor first(int count) {
    return sums.slice(0, count);
  }

  /** Returns the sums over all ranks, and starts again from zero. This is a collective call. */
  public double[] take() {
    double[] values = new double[(int) sums.count()];
    communicator.allReduceOnStream(sums, Op.SUM);
    sums.copyTo(values);
    communicator.kernels().fill(sums, 0);
    return values;
  }
}
