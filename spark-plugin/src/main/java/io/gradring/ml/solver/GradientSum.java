package io.gradring.ml.solver;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.Kernels;
import io.gradring.memory.ScratchTensor;
import java.util.List;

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

  /** {@link #queueSum} for each, with one collective for all if their vectors are narrow. */
  public static void queueSums(
      List<GradientSum> sums, List<QuasiNewton.Evaluation> results, ScratchTensor scratch) {
    if (sums.size() == 1 || !sums.stream().allMatch(sum -> sum.shards.isReplicated())) {
      for (int i = 0; i < sums.size(); i++) {
        sums.get(i).queueSum(results.get(i).gradient(), results.get(i).total());
      }
      return;
    }
    InternalCommunicator communicator = sums.get(0).communicator;
    Kernels kernels = communicator.kernels();
    Tensor all =
        scratch.of(DataType.FLOAT64, sums.stream().mapToLong(sum -> sum.both.count()).sum());
    long at = 0;
    for (GradientSum sum : sums) {
      kernels.copy(sum.both, all.slice(at, sum.both.count()));
      at += sum.both.count();
    }
    communicator.allReduceOnStream(all, Op.SUM);
    at = 0;
    for (int i = 0; i < sums.size(); i++) {
      long length = sums.get(i).slopes.count();
      kernels.copy(all.slice(at, length), results.get(i).gradient());
      kernels.combine(1, all.slice(at + length, 1), 1, results.get(i).total());
      at += length + 1;
    }
  }
}
