package io.gradring.ml.solver;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;

/**
 * A loss and its gradient over this rank's rows, which lie together so that one call can sum both.
 */
public final class GradientSum {
  private final VectorShards shards;
  private final InternalCommunicator communicator;
  private final Tensor both;
  private final Tensor slopes;
  private final Tensor loss;

  public GradientSum(VectorShards shards) {
    this.shards = shards;
    this.communicator = shards.communicator();
    this.both = communicator.tensor(DataType.FLOAT64, shards.paddedLength() + 1);
    this.slopes = both.slice(0, shards.paddedLength());
    this.loss = both.slice(shards.paddedLength(), 1);
  }

  /** A whole vector. */
  public Tensor slopes() {
    return slopes;
  }

  public Tensor loss() {
    return loss;
  }

  public void clear() {
    communicator.kernels().fill(both, 0);
  }

  /**
   * Sums over the ranks by a collective on the stream, into {@link Objective#evaluate}'s results.
   */
  public void queueSum(Tensor gradient, Tensor total) {
    if (shards.isReplicated()) {
      communicator.allReduceOnStream(both, Op.SUM);
      communicator.kernels().copy(slopes, gradient);
    } else {
      communicator
          .scheduler()
          .onStream(
              "The sum of the gradients",
              () -> communicator.reduceScatter(slopes, gradient, Op.SUM));
    }
    communicator.kernels().combine(1, loss, 1, total);
  }
}
